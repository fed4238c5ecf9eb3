{{- if or .Values.values .Values.chart.archive }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "unsnag.name" . | quote }}
  namespace: {{ quote .Release.Namespace }}
  {{- include "unsnag.metadata" (dict "root" .) | nindent 2 }}
data:
  {{- with .Values.values }}
  values.yaml: {{ kindIs "string" . | ternary . (toYaml .) | b64enc | quote }}
  {{- end }}
  {{- with .Values.chart.archive }}
  chart.tgz: {{ nospace . | quote }}
  {{- end }}
{{- end }}
