apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: false}
  x509: {clientCAFile: /cluster/state/ca.crt}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
runtimeRequestTimeout: 10m # for the emulated node
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
resolvConf: ""
# Change nothing that belongs to the host.
protectKernelDefaults: true
makeIPTablesUtilChains: false
oomScoreAdj: 0
# The host's disk may be nearly full, and no image can be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 50Mi}
