{{- if ne .Values.mode "cronjob" }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "unsnag.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "unsnag.metadata" (dict "root" . "isJob" true) | nindent 2 }}
spec:
  {{- include "unsnag.jobSpec" (dict "root" . "helmRelease" (include "unsnag.helmReleases" . | fromJsonArray | first)) | nindent 2 }}
{{- end }}
