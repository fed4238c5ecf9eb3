# The rescue: a CronJob for each named HelmRelease, which does nothing unless that one has failed.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: unsnag-rescue
  namespace: shop
spec:
  interval: 10m
  chart:
    spec:
      chart: unsnag
      version: 0.1.0
      sourceRef: {kind: HelmRepository, name: charts}
  values:
    image:
      repository: registry.example.com/unsnag
    mode: cronjob
    schedule: "*/10 * * * *"
    allow: [recreate]
    flux:
      rescue: [web, database]
