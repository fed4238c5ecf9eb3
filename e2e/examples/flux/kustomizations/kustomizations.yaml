# Both must name the same source: only then does the second wait for the first to pass at this very revision.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: web-unsnag
  namespace: flux-system
spec:
  interval: 10m
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./unsnag
  prune: true
  wait: true
  # Longer than the Job's deadline.
  timeout: 22m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: web
  namespace: flux-system
spec:
  interval: 10m
  dependsOn:
    - name: web-unsnag
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./web
  prune: true
