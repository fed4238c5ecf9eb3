version: 2
updates:
  - package-ecosystem: gomod
    directory: /
    schedule:
      interval: weekly
    groups:
      # Helm, Flux and the k8s.io modules build only against one Kubernetes release.
      kubernetes:
        patterns: ["k8s.io/*", "sigs.k8s.io/*", "helm.sh/*", "github.com/fluxcd/*"]
  - package-ecosystem: github-actions
    directory: /
    schedule:
      interval: weekly
    groups:
      actions:
        patterns: ["*"]
