# A native Helm Application. The second source adds the hook, which reads all else from the Application.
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
    syncOptions: [CreateNamespace=true]
  sources:
    - repoURL: https://charts.example.com
      chart: web
      targetRevision: 2.0.0
      helm:
        valuesObject:
          greeting: hello
    - repoURL: registry.example.com/charts
      chart: unsnag
      targetRevision: 0.1.0
      helm:
        valuesObject:
          image:
            repository: registry.example.com/unsnag
          mode: argocd-hook
          allow: [recreate]
