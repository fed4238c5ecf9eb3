# The ConfigMap's name carries a hash of the HelmRelease. A change to it changes the Job's pod, and so runs the Job again.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
resources: [rbac.yaml, job.yaml]
configMapGenerator:
  - name: web-helmrelease
    files: [../web/helmrelease.yaml]
