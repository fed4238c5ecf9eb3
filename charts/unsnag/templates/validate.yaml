{{- /* Rules between values, which values.schema.json could state only with unreadable errors. */}}
{{- with .Values }}
{{- $charts := list .chart.ref .chart.archive .chart.archiveFrom | compact | len }}
{{- $helmReleases := list .flux.helmRelease .flux.helmReleaseFrom .flux.rescue | compact | len }}
{{- $upgrade := or .release.name $charts .values .valuesFrom .valuesFiles }}

{{- if and .revision (ne (toString .operation) "rollback") }}
  {{- fail "revision needs operation=rollback" }}
{{- end }}

{{- if has .operation (list "rollback" "uninstall") }}
  {{- if or (ne .mode "job") (eq .command "scan") (not .release.name) }}
    {{- fail "a rollback or an uninstall needs mode=job, command fix or plan, and release.name" }}
  {{- end }}
  {{- if or $charts $helmReleases .values .valuesFrom .valuesFiles }}
    {{- fail "a rollback or an uninstall goes by the stored record: leave chart, values and flux unset" }}
  {{- end }}
{{- else if eq .command "scan" }}
  {{- if or $upgrade $helmReleases }}
    {{- fail "command scan takes no release name, chart, values or HelmRelease" }}
  {{- end }}
  {{- if and .scan.allNamespaces (not (or .rbac.clusterWide .serviceAccount.name)) }}
    {{- fail "scan.allNamespaces reads Secrets in every namespace: set rbac.clusterWide or serviceAccount.name" }}
  {{- end }}
  {{- if and (gt (int .scan.shards) 1) (not .scan.allNamespaces) }}
    {{- fail "scan.shards shares out namespaces: set scan.allNamespaces" }}
  {{- end }}
  {{- if and (gt (int .scan.shards) 1) .scan.metricsFile }}
    {{- fail "each shard would replace the others' scan.metricsFile: leave scan.shards at 1" }}
  {{- end }}
{{- else if or .scan.releases .scan.metricsFile }}
  {{- fail "scan.releases and scan.metricsFile need command=scan" }}
{{- else if $helmReleases }}
  {{- if gt $helmReleases 1 }}
    {{- fail "set only one of flux.helmRelease, flux.helmReleaseFrom and flux.rescue" }}
  {{- end }}
  {{- if or $upgrade (not (has .deployer (list "" "flux"))) }}
    {{- fail "a HelmRelease gives the release name, chart, values and deployer: leave those unset" }}
  {{- end }}
{{- else if include "unsnag.application" $ }}
  {{- if or $upgrade .chart.repo .chart.version }}
    {{- fail "the Application gives the chart and its values: leave those unset, or set release.name too" }}
  {{- end }}
  {{- if or .argocd.serverSideApply (not .argocd.prune) (not (has .deployer (list "" "argocd"))) }}
    {{- fail "the Application says how it syncs: leave deployer, argocd.serverSideApply and argocd.prune unset" }}
  {{- end }}
{{- else if not .release.name }}
  {{- fail "say what to work on: set release.name, mode=argocd-hook, flux.helmRelease, flux.helmReleaseFrom, flux.rescue or command=scan" }}
{{- else if ne $charts 1 }}
  {{- fail "set exactly one of chart.ref, chart.archive and chart.archiveFrom" }}
{{- end }}

{{- if and .argocd.server (not (include "unsnag.application" $)) }}
  {{- fail "argocd.server renders an Application: set mode=argocd-hook or argocd.app, and no release or HelmRelease" }}
{{- end }}
{{- if and .argocd.server (not .argocd.tokenSecret) }}
  {{- fail "argocd.server needs argocd.tokenSecret" }}
{{- end }}
{{- if and (or .argocd.tokenSecret .argocd.caFrom) (not .argocd.server) }}
  {{- fail "argocd.tokenSecret and argocd.caFrom need argocd.server" }}
{{- end }}
{{- if and .failOn (eq .command "fix") }}
  {{- fail "failOn needs command plan or scan" }}
{{- end }}
{{- if and (or .expectFrom .showValues) (eq .command "scan") }}
  {{- fail "command scan has no diff: leave expectFrom and showValues unset" }}
{{- end }}
{{- if and .flux.match (not .flux.helmRelease) }}
  {{- fail "flux.match needs flux.helmRelease" }}
{{- end }}
{{- if and .flux.rescue (ne .mode "cronjob") }}
  {{- fail "flux.rescue needs mode=cronjob" }}
{{- end }}
{{- if and (eq .mode "cronjob") (eq .command "fix") (not .flux.rescue) }}
  {{- fail "fix belongs just before an upgrade: with mode=cronjob set flux.rescue, or command plan or scan" }}
{{- end }}
{{- if and .serviceAccount.name (or .serviceAccount.annotations .rbac.clusterWide .rbac.namespaces .rbac.rules .rbac.clusterRules) }}
  {{- fail "the chart leaves an existing serviceAccount.name as it is: leave rbac and serviceAccount.annotations unset" }}
{{- end }}
{{- end }}
