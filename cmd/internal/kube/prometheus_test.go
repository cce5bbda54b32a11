package kube

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestFindPrometheus(t *testing.T) {
	const stack = "m/kps-grafana m/kps-prometheus-node-exporter m/kps-kube-prometheus-stack-prometheus m/prometheus-operated m/kps-operator"
	for _, c := range []struct{ services, typed, want string }{
		{stack, "", "m/kps-kube-prometheus-stack-prometheus:80"},
		{stack + " t/thanos-query", "", "t/thanos-query:80"},
		{"m/prometheus-server m/prometheus-alertmanager", "", "m/prometheus-server:80"},
		{"m/prometheus-operated", "", "m/prometheus-operated:80"},
		{"m/mimir-query-frontend", "", "m/mimir-query-frontend:80/prometheus"},
		{"a/prometheus b/prometheus", "", "give --prometheus one of a/prometheus:80 b/prometheus:80"},
		{"m/grafana", "", "no Service has one of Prometheus' usual names"},
		{stack + " v/select", "select:8481/select/0/prometheus/", "v/select:8481/select/0/prometheus"},
		{stack, "m/prometheus-operated", "m/prometheus-operated:80"},
		{stack, "m/prom", "there is no Service m/prom;"},
		{stack, "http://prometheus:9090", `for a URL, use "fitprocs advise"`},
		{stack, "m/prometheus/../../secrets", "is not a Service"},
	} {
		var services []corev1.Service
		for name := range strings.FieldsSeq(c.services) {
			s := corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "grpc", Port: 10901}, {Name: "http", Port: 80}}}}
			s.Namespace, s.Name, _ = strings.Cut(name, "/")
			services = append(services, s)
		}
		found, err := ParseService(c.typed)
		if err == nil {
			found, err = findPrometheus(services, found)
		}
		if err == nil && found.String() != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q among %s: got %v, %v; want %s", c.typed, c.services, found, err, c.want)
		}
	}
}
