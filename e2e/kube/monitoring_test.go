//go:build linux

package kube

import (
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

// monitoringImage has Prometheus, kube-state-metrics, and the programs shop and driver of testdata.
const monitoringImage = "localhost/fitprocs-test/monitoring:dev"

var loadMonitoring sync.Once

func loadMonitoringImage(t *testing.T) {
	prometheus := testenv.Tool(t, "prometheus")
	programs := map[string]string{
		"prometheus": prometheus, "kube-state-metrics": testenv.Tool(t, "kube-state-metrics"),
		"shop": testenv.Build(t, "./testdata/shop"), "driver": testenv.Build(t, "./testdata/driver"),
	}
	dockerfile := "FROM scratch\nCOPY prometheus kube-state-metrics shop driver /\n"
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(shell("ldd "+prometheus+" || true").run(t), -1) {
		programs[filepath.Base(library)] = library
		dockerfile += fmt.Sprintln("COPY", filepath.Base(library), library)
	}
	loadImage(t, monitoringImage, dockerfile, programs)
}

// The kubelets are scraped through the API server, and twice.
const monitoringManifests = `
apiVersion: v1
kind: ConfigMap
metadata: {name: prometheus}
data:
  prometheus.yml: |
    global: {scrape_interval: 10s}
    scrape_configs:
    - {job_name: pods, http_sd_configs: [{url: "http://127.0.0.1:8081", refresh_interval: 2s}]}
    - {job_name: state, static_configs: [{targets: ["127.0.0.1:8082"]}]}
    - &kubelet
      job_name: kubelet
      scheme: https
      authorization: {credentials_file: ACCOUNT/token}
      tls_config: {ca_file: ACCOUNT/ca.crt}
      static_configs: [{targets: [NODES]}]
      relabel_configs:
      - {source_labels: [__address__], target_label: instance}
      - {source_labels: [__address__], target_label: __metrics_path__, replacement: /api/v1/nodes/$1/proxy/metrics/cadvisor}
      - {target_label: __address__, replacement: "API_HOST:API_PORT"}
    - {<<: *kubelet, job_name: again, scrape_interval: 30s}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: NAMESPACE}
rules:
- {apiGroups: ["", apps, batch, autoscaling], resources: [pods, nodes, nodes/proxy, replicasets, jobs, horizontalpodautoscalers], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: NAMESPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NAMESPACE}
subjects: [{kind: ServiceAccount, name: default, namespace: NAMESPACE}]
---
apiVersion: v1
kind: Service
metadata: {name: prometheus-server}
spec: {selector: {app: prometheus}, ports: [{name: grpc, port: 10901}, {name: http, port: 80, targetPort: 9090}]}
`

const monitoringPod = `
volumes: [{name: config, configMap: {name: prometheus}}, {name: data, emptyDir: {}}]
containers:
- name: prometheus
  image: IMAGE
  command: [/prometheus, --config.file=/config/prometheus.yml, --storage.tsdb.path=/data]
  volumeMounts: [{name: config, mountPath: /config}, {name: data, mountPath: /data}]
  readinessProbe: {httpGet: {path: /-/ready, port: 9090}, periodSeconds: 2}
- name: state
  image: IMAGE
  command: [/kube-state-metrics, --port=8082, --telemetry-port=8083, "--resources=pods,nodes,replicasets,jobs,horizontalpodautoscalers"]
  env: [{name: KUBERNETES_SERVICE_HOST, value: API_HOST}, {name: KUBERNETES_SERVICE_PORT, value: "API_PORT"}]
- name: driver
  image: IMAGE
  command: [/driver, "-api=https://API_HOST:API_PORT"]
  env: [{name: SSL_CERT_FILE, value: ACCOUNT/ca.crt}]`

// monitoring is the namespace of a real Prometheus, which scrapes the kubelets,
// kube-state-metrics and the pods with the label "driven".
type monitoring struct{ namespace }

func startMonitoring(t *testing.T) monitoring {
	t.Helper()
	loadMonitoring.Do(func() { loadMonitoringImage(t) })
	ns := newNamespace(t, nodes[0])
	// Pods cannot reach the API server by its Service, since the cluster may have no kube-proxy.
	host, port, _ := strings.Cut(kubectl("get", "endpointslice", "kubernetes", "--output=jsonpath={.endpoints[0].addresses[0]} {.ports[0].port}").run(t), " ")
	fill := strings.NewReplacer("NAMESPACE", ns.name, "NODES", strings.Join(nodes[:2], ", "), "API_HOST", host, "API_PORT", port,
		"ACCOUNT", "/var/run/secrets/kubernetes.io/serviceaccount", "IMAGE", monitoringImage)
	ns.kubectl("create", "--filename=-").withInput(fill.Replace(monitoringManifests)).run(t)
	t.Cleanup(func() { // with the Service, which the next test's plugin would find
		ns.kubectl("delete", "--ignore-not-found", "--filename=-").withInput(fill.Replace(monitoringManifests)).run(t)
	})
	ns.startDeployment(t, "prometheus", fill.Replace(monitoringPod))
	return monitoring{ns}
}

// startDriven starts a Deployment that is scraped, and gets the load that its annotations ask for.
func (ns namespace) startDriven(t *testing.T, name string, replicas int, annotations, spec string) {
	t.Helper()
	ns.kubectl("create", "--filename=-").withInput(fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s, driven: ""}, annotations: %[3]s}
    spec:%[4]s`, name, replicas, annotations, indent(ns.podSpec(strings.ReplaceAll(spec, "IMAGE", monitoringImage)), 6))).run(t)
	ns.kubectl("rollout", "status", "deployment/"+name, timeoutFlag).run(t)
}

// ask returns the answer to a query that has one.
func (m monitoring) ask(t *testing.T, format string, args ...any) float64 {
	t.Helper()
	query := fmt.Sprintf(format, args...)
	answer, err := decode[struct {
		Data struct{ Result []struct{ Value [2]any } }
	}](kubectl("get", "--raw", "/api/v1/namespaces/"+m.name+"/services/prometheus-server:http/proxy/api/v1/query?query="+url.QueryEscape(query)).try(t))
	if err != nil || len(answer.Data.Result) != 1 {
		t.Fatalf("%s: got %v, %v", query, answer, err)
	}
	value, err := strconv.ParseFloat(fmt.Sprint(answer.Data.Result[0].Value[1]), 64)
	if err != nil {
		t.Fatal(err)
	}
	return value
}
