{{/* The NAMESPACE/NAME of the Application that gives the sync, or nothing if the values describe the work. */}}
{{- define "unsnag.application" -}}
{{- with .Values }}
{{- $described := list .release.name .flux.helmRelease .flux.helmReleaseFrom .flux.rescue
  (eq .command "scan") | compact }}
{{- if and (not $described) (or (eq .mode "argocd-hook") .argocd.app) }}
{{- /* Argo CD names a release after the Application. $ARGOCD_APP_NAME may be NAMESPACE_NAME. */}}
{{- $name := .argocd.app | default $.Release.Name | replace "_" "/" }}
{{- contains "/" $name | ternary $name (print .argocd.namespace "/" $name) }}
{{- end }}
{{- end }}
{{- end }}

{{/* The name under which Argo CD tracks the objects, where the values repeat the Application. */}}
{{- define "unsnag.trackedAs" -}}
{{- /* A release name with unsnag in it was given to this source by hand, and is not the Application's. */}}
{{- $namedByArgoCD := and (eq .Values.mode "argocd-hook") (not (contains "unsnag" .Release.Name)) }}
{{- .Values.argocd.app | default ($namedByArgoCD | ternary .Release.Name "") }}
{{- end }}

{{/*
The Job's sync wave: before all other hooks, so that none has run when unsnag blocks.
Values that describe the work and name other objects get wave 0, since those objects may be hooks of wave -1.
*/}}
{{- define "unsnag.wave" -}}
{{- with .Values }}
{{- $named := list .flux.helmReleaseFrom .valuesFrom .chart.archiveFrom .chart.caFrom .chart.credentialsSecret
  .chart.registrySecret .serviceAccount.name .imagePullSecrets .volumes .env .initContainers
  .priorityClassName | compact }}
{{- if not (kindIs "invalid" .argocd.wave) }}
{{- int64 .argocd.wave }}
{{- else if and $named (not (include "unsnag.application" $)) }}
{{- 0 }}
{{- else }}
{{- -1000000 }}
{{- end }}
{{- end }}
{{- end }}

{{/*
When Argo CD deletes a hook. Takes root and isJob.
The account and its rights end with the sync, unless Helm deploys: Helm's Job may then share them.
Not deleting them first also makes retries work in Argo CD 3.2. One that starts with a deletion keeps the results of the
attempt before, and under Replace=true only a retry gets past creating a role.
*/}}
{{- define "unsnag.deletePolicy" -}}
{{- $values := .root.Values }}
{{- $helmDeploys := and $values.release.name (not (has $values.deployer (list "argocd" "flux"))) }}
{{- $endsWithSync := not (or .isJob $helmDeploys (eq $values.command "scan")) }}
{{- if $endsWithSync }}HookSucceeded,HookFailed{{ else }}BeforeHookCreation{{ end }}
{{- end }}
