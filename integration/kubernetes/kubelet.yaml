apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
clusterDomain: cluster.local
clusterDNS: ["@NODE@"]
resolvConf: ""
# Only this node's own network reaches the kubelet.
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
# The machine is not the kubelet's: it may forbid raising limits, and its disk may be nearly full.
featureGates: { KubeletInUserNamespace: true }
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
evictionHard: { nodefs.available: 0% }
imageGCHighThresholdPercent: 100
