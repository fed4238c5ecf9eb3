# unsnag alone, configured by variables. The image's default command is fix.
apiVersion: batch/v1
kind: Job
metadata:
  name: web-unsnag
  namespace: shop
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 1260
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: deployer
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: unsnag
          image: registry.example.com/unsnag:0.1.0
          env:
            - {name: UNSNAG_RELEASE, value: web}
            - {name: UNSNAG_CHART, value: web}
            - {name: UNSNAG_REPO, value: "https://charts.example.com"}
            - {name: UNSNAG_VERSION, value: 2.0.0}
            - {name: UNSNAG_NAMESPACE, value: shop}
            - {name: UNSNAG_SET, value: greeting=hello}
            - {name: UNSNAG_DEPLOYER, value: helm4}
            - {name: UNSNAG_ALLOW, value: recreate}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
