# No ttlSecondsAfterFinished: Flux would create the Job again at every reconciliation.
apiVersion: batch/v1
kind: Job
metadata:
  name: web-unsnag
  annotations:
    kustomize.toolkit.fluxcd.io/force: enabled
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 1260
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: web-unsnag
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: unsnag
          image: registry.example.com/unsnag:0.1.0
          args: [fix, --helmrelease-file=/inputs/helmrelease.yaml, --allow=recreate]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: inputs, mountPath: /inputs}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: inputs, configMap: {name: web-helmrelease}}
