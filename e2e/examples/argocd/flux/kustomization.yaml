# During PreSync the live HelmRelease is still the old one, so a hook ConfigMap carries the new one to the Job.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
resources: [helmrelease.yaml]
configMapGenerator:
  - name: web-helmrelease
    files: [helmrelease.yaml]
    options:
      disableNameSuffixHash: true
      annotations:
        argocd.argoproj.io/hook: PreSync
        argocd.argoproj.io/sync-wave: "-1000001"
