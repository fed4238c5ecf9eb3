{{- if eq .Values.mode "cronjob" }}
{{- range $helmRelease := include "unsnag.helmReleases" . | fromJsonArray | default (list "") }}
{{- $name := include "unsnag.name" $ }}
{{- if $.Values.flux.rescue }}
{{- /* The hash tells a/b-c from a-b/c, and the same name in two namespaces. */}}
{{- $name = printf "%s-%s-%s" $name (base $helmRelease | replace "." "-") (sha256sum $helmRelease | trunc 5) }}
{{- end }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "unsnag.shorten" $name | quote }}
  namespace: {{ quote $.Release.Namespace }}
  {{- include "unsnag.metadata" (dict "root" $) | nindent 2 }}
spec:
  schedule: {{ quote $.Values.schedule }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 3
  jobTemplate:
    metadata:
      {{- include "unsnag.metadata" (dict "root" $) | nindent 6 }}
    spec:
      {{- include "unsnag.jobSpec" (dict "root" $ "helmRelease" $helmRelease) | nindent 6 }}
{{- end }}
{{- end }}
