# An Application that holds a Flux HelmRelease. The first source is the folder flux/ beside this file.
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
    syncOptions: [CreateNamespace=true]
  sources:
    - repoURL: https://git.example.com/deploy.git
      targetRevision: main
      path: flux
    - repoURL: registry.example.com/charts
      chart: unsnag
      targetRevision: 0.1.0
      helm:
        valuesObject:
          image:
            repository: registry.example.com/unsnag
          mode: argocd-hook
          flux:
            helmReleaseFrom: {kind: ConfigMap, name: web-helmrelease}
          argocd:
            # Before every other hook, but for the ConfigMap.
            wave: -1000000
          allow: [recreate]
