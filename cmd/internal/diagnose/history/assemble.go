package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

// meshProxies are in many pods, and are not the Go program that was scraped.
var meshProxies = []string{"istio-proxy", "linkerd-proxy", "envoy"}

// assemble groups the replicas by workload, and keeps the Go containers that still exist.
func (r *reader) assemble() *History {
	h := &History{Grid: r.grid, Missing: missingFrom(r.names), Warnings: []string{}}
	type key struct {
		Workload
		container string
	}
	containers, unplaced := map[key]*Container{}, map[string]bool{}
	autoscalers := r.cluster.autoscalers()
	for pod, replicas := range r.replicas {
		if r.Namespace != "" && pod.namespace != r.Namespace {
			continue
		}
		w := r.cluster.workloadOf(pod)
		if !placePodSeries(replicas) {
			unplaced[w.Namespace+"/"+w.Name] = true
		}
		_, isKnown := r.cluster.owners[podKind][pod]
		for name, replica := range replicas {
			c := containers[key{w, name}]
			if c == nil {
				c = &Container{Workload: w, Name: name, HasSpec: isKnown && r.names[requestsMetric], Autoscalers: autoscalers[w], LargestNode: r.cluster.nodes[w.Cluster]}
				containers[key{w, name}] = c
			}
			c.Replicas = append(c.Replicas, replica)
		}
	}
	for _, c := range containers {
		runsGo := slices.ContainsFunc(c.Replicas, func(replica *Replica) bool { return replica.Has(HeapGoal) })
		if runsGo && slices.ContainsFunc(c.Replicas, r.exists) {
			slices.SortFunc(c.Replicas, oldestFirst)
			h.Containers = append(h.Containers, c)
		}
	}
	if len(unplaced) > 0 {
		h.Warnings = append(h.Warnings, fmt.Sprintf("left out %s, such as %s: the pods have several containers, and Go's metrics do not say which they are from; give those metrics the label container",
			cli.Count(len(unplaced), "workload"), slices.Min(slices.Collect(maps.Keys(unplaced)))))
	}
	return h
}

// exists goes by the pod's object. Without kube-state-metrics, recent use must do.
func (r *reader) exists(replica *Replica) bool {
	if r.names["kube_pod_created"] {
		return replica.Has(Created)
	}
	return replica.Series[HeapGoal].End() == r.grid.Steps
}

// placePodSeries moves the series that name no container. The time of the pod's creation is
// every container's. Go's metrics belong to one, and it reports false if it cannot tell which.
func placePodSeries(replicas map[string]*Replica) bool {
	ofPod := replicas[""]
	if ofPod == nil || len(replicas) == 1 && ofPod.Has(HeapGoal) { // nothing else knows of this pod
		return true
	}
	delete(replicas, "")
	var candidates []*Replica
	for name, replica := range replicas {
		replica.Series[Created] = ofPod.Series[Created]
		if !replica.Has(IsInit) && replica.Has(WorkingSet) && !slices.Contains(meshProxies, name) {
			candidates = append(candidates, replica)
		}
	}
	if len(replicas) == 1 {
		candidates = slices.Collect(maps.Values(replicas))
	}
	if len(candidates) != 1 {
		// A target that is scraped twice may have the label once.
		isPlaced := slices.ContainsFunc(candidates, func(c *Replica) bool { return c.Has(HeapGoal) })
		return !ofPod.Has(HeapGoal) || isPlaced || len(candidates) == 0
	}
	for figure, series := range ofPod.Series {
		for i, value := range series.Values {
			candidates[0].Series[figure].Raise(series.First+i, value)
		}
	}
	return true
}

// oldestFirst puts deleted pods before those that exist.
func oldestFirst(a, b *Replica) int {
	return cmp.Or(
		cmp.Compare(a.Last(Created), b.Last(Created)), // NaN is the lowest
		cmp.Compare(a.Series[HeapGoal].End(), b.Series[HeapGoal].End()),
		cmp.Compare(a.Series[HeapGoal].First, b.Series[HeapGoal].First),
		cmp.Compare(a.Pod, b.Pod))
}
