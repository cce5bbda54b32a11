# Build deploy/Dockerfile, push it, and name it here.
image:
  repository: registry.example/fitprocs
  tag: latest
  pullPolicy: "" # empty for Kubernetes' default
imagePullSecrets: []

namespace:
  # Where the objects go. Empty for the release's own namespace.
  name: ""
  # Make that namespace, with the Pod Security label that the pods need, and
  # delete it with the release. Helm must keep the release in another one.
  create: false

# How often the agent, the DaemonSet's pod on each node, scans the node's processes.
interval: 30s

# The agent's resources. Its GOMEMLIMIT is 90% of the memory limit given here.
resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {memory: 128Mi}

# By default every Linux node gets a pod. A node that is left out raises the
# alert FitprocsMissingOnNode.
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists
priorityClassName: ""

# Under SELinux, set {type: spc_t}.
seLinuxOptions: {}

# The admission policy sets GOMAXPROCS and GOMEMLIMIT in new pods, but only in
# namespaces labelled fitprocs-injection=enabled. It is left out before Kubernetes
# 1.36.
policy:
  enabled: true
  # The CPUs of your largest node. A limit above this cannot be reached, so the
  # policy leaves GOMAXPROCS to Go, which counts the node's CPUs.
  nodeCPUs: 256

# The name of your kube-prometheus-stack release. By default its Prometheus
# reads only the monitors and rules that are labelled release=<that name>.
prometheusRelease: kube-prometheus-stack

# These two are left out where the Prometheus Operator's CRDs are absent.
podMonitor:
  enabled: true
  labels: {} # for a Prometheus with other selectors
rules:
  enabled: true
  labels: {}

# The Grafana dashboard, as a ConfigMap with the label that Grafana's sidecar looks for.
dashboard:
  enabled: true
  labels:
    grafana_dashboard: "1"
