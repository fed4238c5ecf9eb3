apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: web
  namespace: shop
spec:
  interval: 10m
  chart:
    spec:
      chart: web
      version: 2.0.0
      sourceRef: {kind: HelmRepository, name: charts}
  values:
    greeting: hello
