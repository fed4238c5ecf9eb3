# Values for charts/unsnag: every night, scan all releases of the cluster in four shards.
image:
  repository: registry.example.com/unsnag
mode: cronjob
schedule: "17 3 * * *"
command: scan
scan:
  allNamespaces: true
  shards: 4
  parallelism: 2
rbac:
  clusterWide: true
