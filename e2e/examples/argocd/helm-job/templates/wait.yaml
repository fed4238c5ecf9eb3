# Argo CD waits for a Job only if something comes after it. Without this hook the sync would end while Helm still runs,
# and the next one would replace Helm's Job and its account.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Values.unsnag.fullnameOverride }}-done
  annotations:
    argocd.argoproj.io/hook: PostSync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
