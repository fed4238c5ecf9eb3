# How the work is started:
#   helm-hook    a pre-install and pre-upgrade hook, so that helm or Flux waits for it and fails with it
#   argocd-hook  an Argo CD PreSync hook, which needs no other value but the image
#   job          a plain Job, for `helm template | kubectl apply`
#   cronjob      on `schedule`, for a scan or for flux.rescue
mode: helm-hook
# fix repairs, plan only reports, scan reads the storage of many releases.
command: fix
# What follows: upgrade, or with mode job also rollback or uninstall, which take release.name and no chart.
operation: upgrade
# The revision that a rollback goes to. 0 is the previous one.
revision: 0
# When mode is cronjob.
schedule: "*/10 * * * *"

image:
  # Where you pushed the image.
  repository: unsnag
  # Defaults to the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The release that is about to be upgraded.
release:
  name: ""
  # Defaults to the namespace of the Job.
  namespace: ""
  # Helm's storage driver: secret or configmap.
  driver: secret

# The chart that it is upgraded to. Set one of ref, archive and archiveFrom.
chart:
  # A name in `repo`, an oci:// reference, a URL, or a path in one of `volumeMounts`.
  ref: ""
  repo: ""
  version: ""
  # A packaged chart, in base64.
  archive: ""
  # A packaged chart in a ConfigMap or Secret: {kind, name, key}. The key defaults to chart.tgz.
  archiveFrom: {}
  # A Secret with the keys username and password.
  credentialsSecret: ""
  # A Secret of type kubernetes.io/dockerconfigjson.
  registrySecret: ""
  # The repository's or registry's CA in a ConfigMap or Secret: {kind, name, key}. The key defaults to ca.crt.
  caFrom: {}
  plainHTTP: false

# Its values, from the lowest precedence to the highest.
# Paths in one of `volumeMounts`.
valuesFiles: []
# ConfigMaps and Secrets: [{kind, name, key}]. The key defaults to values.yaml.
valuesFrom: []
# A map, or the text of a values file (--set-file values=FILE). It reaches the pod through a Secret.
values:

# What runs next: helm3, helm4, flux or argocd. Defaults to what wrote the release's newest record.
deployer: ""
# The exact version of the Helm that runs next, such as 4.1.1, which the image cannot ask.
helmVersion: ""
# Consent, as for --allow: [recreate=Deployment/web, crds], or for one release [shop/web:recreate].
allow: []
# Finding codes to leave alone, as for --skip.
skip: []
# The JSON report of a reviewed plan in a ConfigMap or Secret, as for --expect: {kind, name, key}.
# The key defaults to plan.json.
expectFrom: {}
# With command plan or scan, the statuses that fail the Job, as for --fail-on: [repairable, warning].
failOn: []
# Whether the diff in the pod's log shows ConfigMap data, env values and args.
showValues: false
# How long to wait for other work to end, such as 5m. Defaults to 15m, and to none for plan.
maxWait: ""
# The bound on one run. Kubernetes ends the Job a minute later.
deadlineSeconds: 1200
logLevel: info
# Further flags, such as those of the real upgrade: [--reuse-values, --timeout=10m].
args: []

# Without release.name or a Flux HelmRelease, mode argocd-hook takes the whole sync from its Application.
argocd:
  # The Application, as NAME or NAMESPACE_NAME. Defaults to this chart's release name, which Argo CD sets to it.
  app: ""
  # Where the Application is, unless `app` says.
  namespace: argocd
  # Lets the chart's account read that one Application. The AppProject must allow its namespace as a destination.
  grant: true
  # The https URL of Argo CD's API server, which then renders the sources and gives the Application. No grant is made.
  server: ""
  # A Secret with the key token, for an account or project role that may get the Application.
  tokenSecret: ""
  # The server's CA in a ConfigMap or Secret: {kind, name, key}. The key defaults to ca.crt.
  caFrom: {}
  # The Job's sync wave. What it needs comes one wave earlier. Defaults to -1000000, before every other hook,
  # but to 0 where release.name or a HelmRelease is set and the pod needs objects that this chart does not make.
  wave:
  # Only with release.name and deployer argocd: whether the sync has ServerSideApply=true, and whether it prunes.
  serverSideApply: false
  prune: true

# A Flux HelmRelease stands in for release, chart and values. Set one of helmRelease, helmReleaseFrom and rescue.
flux:
  # The live HelmRelease, as NAME or NAMESPACE/NAME.
  helmRelease: ""
  # Dotted paths and the values that the live HelmRelease must have there before the work starts.
  match: {}
  # A HelmRelease manifest in a ConfigMap or Secret: {kind, name, key}. The key defaults to helmrelease.yaml.
  helmReleaseFrom: {}
  # HelmReleases to repair after they have failed, each with a CronJob of its own. Needs mode cronjob.
  rescue: []
  # Other namespaces that hold their HelmRepository, OCIRepository or HelmChart.
  sourceNamespaces: []
  # Lets the pod fetch charts from source-controller, which serves every tenant's artifacts without authentication.
  networkPolicy:
    enabled: false
    # Where source-controller runs.
    namespace: flux-system

scan:
  # The only releases to read, each as NAME or NAMESPACE/NAME. Defaults to all.
  releases: []
  # Needs rbac.clusterWide or serviceAccount.name.
  allNamespaces: false
  # Makes the repairs that need no chart.
  fix: false
  # Also reports the APIs that this Kubernetes version removes, such as "1.32".
  kubeVersion: ""
  # A path in one of `volumeMounts` that each scan replaces with its metrics, for the node exporter to read.
  metricsFile: ""
  # Above 1, an Indexed Job whose pods share out the namespaces. Needs Kubernetes 1.29.
  shards: 1
  # How many shards run at once.
  parallelism: 4

serviceAccount:
  # An existing ServiceAccount, best the deployer's own. The chart then creates no account and grants nothing.
  name: ""
  # For the account that the chart creates.
  annotations: {}

# The rights of the account that the chart creates. By default it is an admin of the release's namespace.
rbac:
  # Makes it cluster-admin, or for a scan lets it read release storage everywhere.
  clusterWide: false
  # Further namespaces that the release has objects or storage in.
  namespaces: []
  # Further rules in all those namespaces, for custom resources that `admin` leaves out.
  rules: []
  # Further rules for the whole cluster.
  clusterRules: []

resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 1Gi
# The size of /tmp, which holds downloaded charts and repository indexes.
tmpSizeLimit: 512Mi
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# These go into the pod as they are.
env: []
volumes: []
volumeMounts: []
initContainers: []
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

# Replaces the name of the Job and of what comes with it.
fullnameOverride: ""
