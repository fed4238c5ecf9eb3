# Values for charts/unsnag: a chart from a private repository, with values from three places.
image:
  repository: registry.example.com/unsnag
release:
  name: web
chart:
  ref: web
  repo: https://charts.example.com
  version: 2.0.0
  credentialsSecret: chart-login
  caFrom: {kind: ConfigMap, name: chart-ca}
valuesFrom:
  - {kind: ConfigMap, name: web-values}
  - {kind: Secret, name: web-secrets, key: production.yaml}
values:
  greeting: hello
allow: [recreate]
