# unsnag, then Helm, with the same arguments. Helm starts only if unsnag exits 0.
apiVersion: batch/v1
kind: Job
metadata:
  name: deploy-web
  namespace: shop
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 1800
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: deployer
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: unsnag
          image: registry.example.com/unsnag:0.1.0
          command: [unsnag, fix, --deployer=helm4, --allow=recreate]
          args: &upgrade
            - web
            - web
            - --repo=https://charts.example.com
            - --version=2.0.0
            - --namespace=shop
            - --set=greeting=hello
          resources: &resources
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: helm
          image: registry.example.com/helm:4
          command: [helm, upgrade, --install]
          args: *upgrade
          env:
            - {name: HOME, value: /tmp}
          resources: *resources
          securityContext: *restricted
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
