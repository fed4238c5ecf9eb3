apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
enableServer: false
makeIPTablesUtilChains: false
resolvConf: ""

# Leave the machine as it is, and take it as it is.
protectKernelDefaults: true
volumePluginDir: $DIR/flexvolume
failSwapOn: false
failCgroupV1: false

# The default takes CAP_SYS_RESOURCE.
oomScoreAdj: 0

# However full the machine is, no pod is evicted, and no image is removed: none could be pulled again.
evictionHard: {memory.available: "0%"}
imageGCHighThresholdPercent: 100
localStorageCapacityIsolation: false
