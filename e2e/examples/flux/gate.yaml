# The gate: the application's HelmRelease waits until unsnag has passed for its very version and values.
# Needs Flux 2.7. The YAML anchors of one document cannot reach another, so version and values stand twice.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: web-unsnag
  namespace: shop
spec:
  interval: 10m
  # Longer than the Job's deadline.
  timeout: 22m
  chart:
    spec:
      chart: unsnag
      version: 0.1.0
      sourceRef: {kind: HelmRepository, name: charts}
  install:
    strategy: {name: RetryOnFailure, retryInterval: 2m}
  upgrade:
    strategy: {name: RetryOnFailure, retryInterval: 2m}
  values:
    image:
      repository: registry.example.com/unsnag
    allow: [recreate]
    flux:
      helmRelease: web
      match:
        spec.chart.spec.version: 2.0.0
        spec.values:
          greeting: hello
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: web
  namespace: shop
spec:
  interval: 10m
  dependsOn:
    - name: web-unsnag
      readyExpr: >-
        dep.spec.values.flux.match['spec.chart.spec.version'] == self.spec.chart.spec.version &&
        dep.spec.values.flux.match['spec.values'] == self.spec.values &&
        dep.metadata.generation == dep.status.observedGeneration &&
        dep.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
  chart:
    spec:
      chart: web
      version: 2.0.0
      sourceRef: {kind: HelmRepository, name: charts}
  values:
    greeting: hello
