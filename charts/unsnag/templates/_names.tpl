{{/* Cuts a name to the 52 characters that a CronJob may have, and keeps long names apart by a hash. */}}
{{- define "unsnag.shorten" -}}
{{- if gt (len .) 52 }}{{ trunc 43 . | trimSuffix "-" }}-{{ sha256sum . | trunc 8 }}{{ else }}{{ . }}{{ end }}
{{- end }}

{{- define "unsnag.name" -}}
{{- $name := contains "unsnag" .Release.Name | ternary .Release.Name (print .Release.Name "-unsnag") }}
{{- include "unsnag.shorten" (.Values.fullnameOverride | default $name | replace "." "-") }}
{{- end }}

{{/* For objects outside the Job's namespace, where a release of the same name from elsewhere must not collide. */}}
{{- define "unsnag.sharedName" -}}
{{ include "unsnag.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "unsnag.targetNamespace" -}}
{{ .Values.release.namespace | default .Release.Namespace }}
{{- end }}

{{/* The NAMESPACE/NAME of each live HelmRelease that the values name, as a JSON list. */}}
{{- define "unsnag.helmReleases" -}}
{{- $names := list }}
{{- range append .Values.flux.rescue .Values.flux.helmRelease | compact }}
{{- $names = append $names (contains "/" . | ternary . (print (include "unsnag.targetNamespace" $) "/" .)) }}
{{- end }}
{{- uniq $names | toJson }}
{{- end }}

{{/* Not app.kubernetes.io/instance, which Argo CD's label tracking overwrites. */}}
{{- define "unsnag.podLabels" -}}
app.kubernetes.io/name: unsnag
app.kubernetes.io/component: {{ include "unsnag.name" . | quote }}
{{- end }}

{{/*
Labels and hook annotations. Takes root, and optionally annotations and isJob.
The Job stays until the next run, for its logs. Helm removes the rest after a success, since it never uninstalls hooks.
*/}}
{{- define "unsnag.metadata" -}}
{{- $values := .root.Values }}
{{- $annotations := deepCopy (.annotations | default dict) }}
{{- if eq $values.mode "helm-hook" }}
{{- $_ := set $annotations "helm.sh/hook" "pre-install,pre-upgrade" }}
{{- $_ = set $annotations "helm.sh/hook-weight" (empty .isJob | ternary "-1" "0") }}
{{- $_ = set $annotations "helm.sh/hook-delete-policy" (empty .isJob | ternary "before-hook-creation,hook-succeeded" "before-hook-creation") }}
{{- else if eq $values.mode "argocd-hook" }}
{{- $_ := set $annotations "argocd.argoproj.io/hook" "PreSync" }}
{{- $_ = set $annotations "argocd.argoproj.io/sync-wave" (sub (include "unsnag.wave" .root) (empty .isJob | ternary 1 0) | toString) }}
{{- $_ = set $annotations "argocd.argoproj.io/hook-delete-policy" (include "unsnag.deletePolicy" .) }}
{{- end -}}
labels:
  {{- include "unsnag.podLabels" .root | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | replace "+" "_" | quote }}
{{- with $annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
