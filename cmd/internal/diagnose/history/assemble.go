package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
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
			if !isKnown { // so recent use must do
				replica.Series[Exists].Raise(r.grid.Steps-1, replica.At(HeapGoal, r.grid.Steps-1))
			}
			c := containers[key{w, name}]
			if c == nil {
				c = &Container{Workload: w, Name: name, HasSpec: isKnown && r.names[requestsMetric], Autoscalers: autoscalers[w], LargestNode: r.cluster.nodes[w.Cluster]}
				containers[key{w, name}] = c
			}
			// The metric of limits is also absent where there are none, but then nothing is throttled.
			c.HasSpec = c.HasSpec && (r.names[limitsMetric] || !replica.Has(Throttled))
			c.Replicas = append(c.Replicas, replica)
		}
	}
	for _, c := range containers {
		runsGo := slices.ContainsFunc(c.Replicas, func(replica *Replica) bool { return replica.Has(HeapGoal) })
		slices.SortFunc(c.Replicas, oldestFirst)
		if runsGo && c.Replicas[len(c.Replicas)-1].Has(Exists) {
			h.Containers = append(h.Containers, c)
		} else if runsGo {
			h.Gone++
		}
	}
	if len(unplaced) > 0 {
		h.Warnings = append(h.Warnings, fmt.Sprintf("left out Go's metrics of %s, because the pods have several containers and the metrics do not say which they are from; give those metrics the label container",
			strings.Join(slices.Sorted(maps.Keys(unplaced)), ", ")))
	}
	return h
}

// placePodSeries moves the series that name no container. The pod's existence is
// every container's. Go's metrics belong to one, and it reports false if it cannot tell which.
func placePodSeries(replicas map[string]*Replica) bool {
	ofPod := replicas[""]
	if ofPod == nil || len(replicas) == 1 && ofPod.Has(HeapGoal) { // nothing else knows of this pod
		return true
	}
	delete(replicas, "")
	var candidates []*Replica
	for name, replica := range replicas {
		replica.Series[Exists], replica.Series[Created] = ofPod.Series[Exists], ofPod.Series[Created]
		if !replica.Has(IsInit) && !slices.Contains(meshProxies, name) || len(replicas) == 1 {
			candidates = append(candidates, replica)
		}
	}
	if len(candidates) != 1 {
		// A target that is scraped twice may have the label once.
		return !ofPod.Has(HeapGoal) || slices.ContainsFunc(candidates, func(c *Replica) bool { return c.Has(HeapGoal) })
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
		cmp.Compare(a.Last(Exists), b.Last(Exists)), // NaN is the lowest
		cmp.Compare(a.Last(Created), b.Last(Created)),
		cmp.Compare(a.Series[HeapGoal].End(), b.Series[HeapGoal].End()),
		cmp.Compare(a.Series[HeapGoal].First, b.Series[HeapGoal].First),
		cmp.Compare(a.Pod, b.Pod))
}
