{{- with .Values.unsnag }}
# Not a hook: a change to a hook alone would start no automated sync.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .fullnameOverride }}-helm
  annotations:
    argocd.argoproj.io/sync-options: Force=true,Replace=true
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations:
        checksum/values: {{ toYaml .values | sha256sum | quote }}
    spec:
      restartPolicy: Never
      # The hook's account and Secret stay until the next sync, so Helm has the rights and values that were rehearsed.
      serviceAccountName: {{ .fullnameOverride }}
      automountServiceAccountToken: true
      securityContext: {{ toJson .podSecurityContext }}
      containers:
        - name: helm
          image: {{ $.Values.helmImage }}
          command: [helm, upgrade, --install]
          args:
            - {{ .release.name }}
            - {{ .chart.ref }}
            - --repo={{ .chart.repo }}
            - --version={{ .chart.version }}
            - --namespace={{ $.Release.Namespace }}
            - --values=/inputs/values.yaml
          env:
            - {name: HOME, value: /tmp}
          securityContext: {{ toJson .securityContext }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: inputs, mountPath: /inputs}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: inputs, secret: {secretName: {{ .fullnameOverride }}}}
{{- end }}
