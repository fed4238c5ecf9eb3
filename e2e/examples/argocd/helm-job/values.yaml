helmImage: registry.example.com/helm:4
# Both Jobs read the upgrade from here.
unsnag:
  image:
    repository: registry.example.com/unsnag
  fullnameOverride: deploy-web
  mode: argocd-hook
  deployer: helm4
  release:
    name: web
  chart:
    ref: web
    repo: https://charts.example.com
    version: 2.0.0
  values:
    greeting: hello
  allow: [recreate]
