apiVersion: v1
kind: ServiceAccount
metadata:
  name: web-unsnag
  namespace: shop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: web-unsnag-admin
  namespace: shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
subjects:
  - {kind: ServiceAccount, name: web-unsnag, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: web-unsnag
  namespace: shop
rules:
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], resourceNames: [web], verbs: [get, patch]}
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [helmcharts, helmrepositories, ocirepositories, externalartifacts]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: web-unsnag
  namespace: shop
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: web-unsnag}
subjects:
  - {kind: ServiceAccount, name: web-unsnag, namespace: shop}
