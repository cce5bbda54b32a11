package history

import (
	"maps"
	"slices"

	"github.com/prometheus/common/model"
)

const podKind = "Pod"

// owners are the steps from a pod up to the workload that a person would edit.
var owners = []struct{ kind, metric, label string }{
	{"ReplicaSet", "kube_replicaset_owner", "replicaset"},
	{"Job", "kube_job_owner", "job_name"},
}

type owner struct{ kind, name string }

// clusterState is what kube-state-metrics says of things other than containers.
type clusterState struct {
	// owners has each object's controller, by the object's kind. The zero owner is none.
	owners map[string]map[object]owner
	// scales has each autoscaler's workload, and scalesBy its target for each resource.
	scales   map[object]owner
	scalesBy map[object]map[string]float64
	nodes    map[string]map[string]float64 // by cluster and resource
}

func newClusterState() clusterState {
	return clusterState{map[string]map[object]owner{}, map[object]owner{}, map[object]map[string]float64{}, map[string]map[string]float64{}}
}

func (r *reader) askOwners(kind, metric string, matchers []string, p part) task {
	query := "max by ($by, " + p.label + ", owner_kind, owner_name) (" + highest(metric+`{owner_is_controller!="false"}`) + ")"
	return r.ask(query, matchers, p, func(s *model.SampleStream) {
		if r.cluster.owners[kind] == nil {
			r.cluster.owners[kind] = map[object]owner{}
		}
		owned, o := r.object(s.Metric, p.label), owner{firstOf(s.Metric, "owner_kind"), firstOf(s.Metric, "owner_name")}
		// A static pod belongs to its node, and an old kube-state-metrics has a word for none.
		if o.kind == "Node" || o.kind == "<none>" {
			o = owner{}
		}
		if r.cluster.owners[kind][owned] == (owner{}) { // a pod may have been adopted
			r.cluster.owners[kind][owned] = o
		}
	})
}

func (r *reader) podTasks() []task {
	return r.inBatches(&stateMetrics, func(string) bool { return true }, func(matchers []string, label string, pods []string) task {
		return r.askOwners(podKind, podOwnerMetric, matchers, r.grid.whole().of(label, pods))
	})
}

func (r *reader) ownerTasks() (tasks []task) {
	for _, level := range owners {
		names := map[string]bool{}
		for _, o := range r.cluster.owners[podKind] {
			if o.kind == level.kind && r.names[level.metric] {
				names[o.name] = true
			}
		}
		for batch := range slices.Chunk(slices.Sorted(maps.Keys(names)), batchSize) {
			tasks = append(tasks, r.askOwners(level.kind, level.metric, nil, r.grid.whole().of(level.label, batch)))
		}
	}
	const autoscalerLabel = "horizontalpodautoscaler"
	c := &r.cluster
	for query, keep := range map[string]func(*model.SampleStream){
		selector(autoscalerMetric): func(s *model.SampleStream) {
			c.scales[r.object(s.Metric, autoscalerLabel)] = owner{firstOf(s.Metric, "scaletargetref_kind"), firstOf(s.Metric, "scaletargetref_name")}
		},
		selector(targetMetric + `{metric_target_type="utilization"}`): func(s *model.SampleStream) {
			keepHighest(c.scalesBy, r.object(s.Metric, autoscalerLabel), firstOf(s.Metric, "metric_name"), s.Values)
		},
		"max by ($by, resource) (" + selector(nodeMetric+`{resource=~"cpu|memory"}`) + ")": func(s *model.SampleStream) {
			keepHighest(c.nodes, r.object(s.Metric).cluster, firstOf(s.Metric, "resource"), s.Values)
		},
	} {
		if r.canAsk(query) {
			tasks = append(tasks, r.ask(query, nil, r.grid.atEnd(), keep))
		}
	}
	return tasks
}

func keepHighest[K comparable](all map[K]map[string]float64, key K, resource string, points []model.SamplePair) {
	if all[key] == nil {
		all[key] = map[string]float64{}
	}
	for _, p := range points {
		all[key][resource] = max(all[key][resource], float64(p.Value))
	}
}

func (c *clusterState) workloadOf(pod object) Workload {
	top := owner{podKind, pod.name}
	for range 2 { // a pod's owner, and that one's
		if above := c.owners[top.kind][object{pod.place, top.name}]; above != (owner{}) {
			top = above
		}
	}
	return Workload{pod.cluster, pod.namespace, top.kind, top.name}
}

// autoscalers returns, for each workload, the autoscaler that goes by each resource.
func (c *clusterState) autoscalers() map[Workload]map[string]Autoscaler {
	all := map[Workload]map[string]Autoscaler{}
	for autoscaler, target := range c.scales {
		w := Workload{autoscaler.cluster, autoscaler.namespace, target.kind, target.name}
		for resource, percent := range c.scalesBy[autoscaler] {
			if all[w] == nil {
				all[w] = map[string]Autoscaler{}
			}
			all[w][resource] = Autoscaler{autoscaler.name, percent}
		}
	}
	return all
}
