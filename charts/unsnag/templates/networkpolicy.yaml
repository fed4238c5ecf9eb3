{{- if .Values.flux.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "unsnag.sharedName" . | quote }}
  namespace: {{ quote .Values.flux.networkPolicy.namespace }}
  {{- include "unsnag.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app: source-controller
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {protocol: TCP, port: 9090}
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote .Release.Namespace }}
          podSelector:
            matchLabels:
              {{- include "unsnag.podLabels" . | nindent 14 }}
        {{- /* Where this is the only policy, it would otherwise shut Flux's own controllers out. */}}
        - podSelector: {}
{{- end }}
