{{/* The chart's and the values' files, as a JSON map from a file name under /inputs to {kind, name, key}. */}}
{{- define "unsnag.files" -}}
{{- $files := dict }}
{{- $inline := dict "kind" "Secret" "name" (include "unsnag.name" .) }}
{{- with .Values }}
{{- range $file, $from := dict "chart.tgz" .chart.archiveFrom "ca.crt" .chart.caFrom "helmrelease.yaml" .flux.helmReleaseFrom "plan.json" .expectFrom }}
{{- if $from }}{{ $_ := set $files $file (merge (deepCopy $from) (dict "key" $file)) }}{{ end }}
{{- end }}
{{- with .argocd.caFrom }}{{ $_ := set $files "argocd-ca.crt" (merge (deepCopy .) (dict "key" "ca.crt")) }}{{ end }}
{{- with .argocd.tokenSecret }}{{ $_ := set $files "argocd-token" (dict "kind" "Secret" "name" . "key" "token") }}{{ end }}
{{- range $index, $from := .valuesFrom }}
{{- $_ := set $files (printf "values-%d.yaml" $index) (merge (deepCopy $from) (dict "key" "values.yaml")) }}
{{- end }}
{{- if .chart.archive }}{{ $_ := set $files "chart.tgz" (merge (dict "key" "chart.tgz") $inline) }}{{ end }}
{{- if .values }}{{ $_ := set $files "values.yaml" (merge (dict "key" "values.yaml") $inline) }}{{ end }}
{{- with .chart.registrySecret }}{{ $_ := set $files "registry.json" (dict "kind" "Secret" "name" . "key" ".dockerconfigjson") }}{{ end }}
{{- end }}
{{- toJson $files }}
{{- end }}

{{/* The variables that have a literal value, as a JSON map; empty ones are left out later. Takes root and helmRelease. */}}
{{- define "unsnag.variables" -}}
{{- $files := include "unsnag.files" .root | fromJson }}
{{- $values := .root.Values }}
{{- $application := include "unsnag.application" .root }}
{{- $env := dict
  "UNSNAG_APPLICATION" $application
  "UNSNAG_ARGOCD_SERVER" $values.argocd.server
  "HELM_DRIVER" $values.release.driver
  "UNSNAG_SKIP" (join "," $values.skip)
  "UNSNAG_ALLOW" (join "," $values.allow)
  "UNSNAG_FAIL_ON" (join "," $values.failOn)
  "UNSNAG_SHOW_VALUES" $values.showValues
  "UNSNAG_MAX_WAIT" $values.maxWait
  "UNSNAG_DEADLINE" (printf "%ds" (int $values.deadlineSeconds))
  "UNSNAG_LOG_LEVEL" $values.logLevel
  "UNSNAG_RELEASE" $values.release.name
  "UNSNAG_ROLLBACK" (eq (toString $values.operation) "rollback" | ternary (int $values.revision | toString) "")
  "UNSNAG_UNINSTALL" (eq (toString $values.operation) "uninstall")
  "UNSNAG_CHART" $values.chart.ref
  "UNSNAG_REPO" $values.chart.repo
  "UNSNAG_VERSION" $values.chart.version
  "UNSNAG_PLAIN_HTTP" $values.chart.plainHTTP
  "UNSNAG_DEPLOYER" $values.deployer
  "UNSNAG_HELM_VERSION" $values.helmVersion
  "UNSNAG_HELMRELEASE" .helmRelease
  "UNSNAG_ONLY_FAILED" (not (empty $values.flux.rescue)) }}

{{- if not (or .helmRelease $application (and (eq $values.command "scan") $values.scan.allNamespaces)) }}
{{- $_ := set $env "UNSNAG_NAMESPACE" (include "unsnag.targetNamespace" .root) }}
{{- end }}

{{- range $file, $name := dict
  "chart.tgz" "UNSNAG_CHART"
  "ca.crt" "UNSNAG_CA_FILE"
  "registry.json" "UNSNAG_REGISTRY_CONFIG"
  "helmrelease.yaml" "UNSNAG_HELMRELEASE_FILE"
  "plan.json" "UNSNAG_EXPECT"
  "argocd-token" "UNSNAG_ARGOCD_TOKEN_FILE"
  "argocd-ca.crt" "UNSNAG_ARGOCD_CA_FILE" }}
{{- if hasKey $files $file }}{{ $_ := set $env $name (print "/inputs/" $file) }}{{ end }}
{{- end }}

{{- $paths := $values.valuesFiles }}
{{- range $index, $_ := $values.valuesFrom }}{{ $paths = append $paths (printf "/inputs/values-%d.yaml" $index) }}{{ end }}
{{- if $values.values }}{{ $paths = append $paths "/inputs/values.yaml" }}{{ end }}
{{- $_ := set $env "UNSNAG_VALUES" (join "," $paths) }}

{{- $matches := list }}
{{- range $path, $value := $values.flux.match }}{{ $matches = append $matches (print $path "=" (toJson $value)) }}{{ end }}
{{- $_ = set $env "UNSNAG_HELMRELEASE_MATCH" (join "\n" $matches) }}

{{- if and (eq $values.deployer "argocd") (not $application) }}
{{- $_ = set $env "UNSNAG_ARGOCD_APP" (include "unsnag.trackedAs" .root) }}
{{- $_ = set $env "UNSNAG_ARGOCD_NO_PRUNE" (not $values.argocd.prune) }}
{{- $_ = set $env "UNSNAG_SERVER_SIDE" $values.argocd.serverSideApply }}
{{- end }}

{{- if eq $values.command "scan" }}
{{- $_ = set $env "UNSNAG_ALL_NAMESPACES" $values.scan.allNamespaces }}
{{- $_ = set $env "UNSNAG_FIX" $values.scan.fix }}
{{- $_ = set $env "UNSNAG_KUBE_VERSION" $values.scan.kubeVersion }}
{{- with $values.scan.metricsFile }}{{ $_ = set $env "UNSNAG_REPORT_FILE" (print "prometheus=" .) }}{{ end }}
{{- end }}
{{- toJson $env }}
{{- end }}
