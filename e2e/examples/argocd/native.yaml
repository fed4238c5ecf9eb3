# A native Helm Application. The second source adds the hook; YAML anchors keep the two sources in step.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web
  namespace: argocd
spec:
  project: default
  destination:
    name: in-cluster
    namespace: shop
  syncPolicy:
    automated:
      prune: true
  sources:
    - repoURL: &repo https://charts.example.com
      chart: web
      targetRevision: &version 2.0.0
      helm:
        valuesObject: &values
          greeting: hello
    - repoURL: registry.example.com/charts
      chart: unsnag
      targetRevision: 0.1.0
      helm:
        valuesObject:
          image:
            repository: registry.example.com/unsnag
          mode: argocd-hook
          deployer: argocd
          release:
            name: web
          chart:
            ref: web
            repo: *repo
            version: *version
          values: *values
          allow: [recreate]
