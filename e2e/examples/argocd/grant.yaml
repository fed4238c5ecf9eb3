# What an administrator applies once where the AppProject may not write to Argo CD's namespace.
# The hook's values then have argocd.grant: false.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: web-unsnag
  namespace: argocd
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    resourceNames: [web]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: web-unsnag
  namespace: argocd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: web-unsnag}
subjects:
  - {kind: ServiceAccount, name: web-unsnag, namespace: shop}
