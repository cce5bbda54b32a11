package history

import (
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
)

// The labels that can name each thing, in order of precedence. Prometheus adds "exported_"
// where a scrape's own labels would clash, as with kube-state-metrics, whose pod is not the
// one that a series is about. OpenTelemetry's collector is in the same position.
var (
	namespaceLabels = []string{"exported_namespace", "k8s_namespace_name", "namespace", "kubernetes_namespace"}
	podLabels       = []string{"exported_pod", "k8s_pod_name", "pod", "kubernetes_pod_name"}
	containerLabels = []string{"exported_container", "k8s_container_name", "container"}
	clusterLabels   = []string{"cluster", "k8s_cluster_name", "cluster_name", "k8s_cluster"}
)

// A place is a namespace in a cluster.
type place struct{ cluster, namespace string }

// An object is a pod, or something that owns pods.
type object struct {
	place
	name string
}

// labelling is how one server's series name things.
type labelling struct {
	clusterLabel string // "" if there is one cluster
}

// by lists the labels that an aggregation must keep.
func (l labelling) by() string {
	return strings.Trim(strings.Join(slices.Concat(namespaceLabels, podLabels, containerLabels, []string{l.clusterLabel}), ","), ",")
}

func firstOf(m model.Metric, labels ...string) string {
	for _, label := range labels {
		if value := m[model.LabelName(label)]; value != "" {
			return string(value)
		}
	}
	return ""
}

func (l labelling) object(m model.Metric, nameLabels ...string) object {
	return object{place{firstOf(m, l.clusterLabel), firstOf(m, namespaceLabels...)}, firstOf(m, nameLabels...)}
}

// containerOf returns "" for a series that names none. Where the pod's label is not the
// scrape's own, the scrape's "container" is the exporter's.
func containerOf(m model.Metric) string {
	if firstOf(m, podLabels[:2]...) != "" {
		return firstOf(m, containerLabels[:2]...)
	}
	return firstOf(m, containerLabels...)
}

// namedBy returns the matchers for the series whose pod is named by that label.
func namedBy(podLabel string) (matchers []string) {
	for _, earlier := range podLabels[:slices.Index(podLabels, podLabel)] {
		matchers = append(matchers, earlier+`=""`)
	}
	return matchers
}

func equals(label, value string) string { return label + "=" + strconv.Quote(value) }
