package doctor

import (
	"cmp"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/patch"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
)

// resourceKind lets CPU and memory share one set of rules.
type resourceKind struct {
	name    string
	wanted  func(doctor.Change) int64 // 0 if the change leaves it alone
	amounts func(kube.Resources) kube.Amounts
	format  func(int64) string
}

var resourceKinds = []resourceKind{{
	"cpu",
	func(c doctor.Change) int64 { return int64(math.Round(c.CPULimit * 1000)) },
	func(r kube.Resources) kube.Amounts { return r.CPU },
	func(n int64) string { return resource.NewMilliQuantity(n, resource.DecimalSI).String() },
}, {
	"memory",
	func(c doctor.Change) int64 { return c.MemoryLimit },
	func(r kube.Resources) kube.Amounts { return r.Memory },
	func(n int64) string { return resource.NewQuantity(n, resource.BinarySI).String() },
}}

type limits map[string]int64

// written returns the spec that a patch alters: the template, or else the pod's own.
func (t fixTarget) written() *kube.Spec { return cmp.Or(t.Workload.Template, t.Pod.Spec) }

// amounts holds a resource's request and limit as written in the spec that a patch
// alters, and as a running pod has them after defaults and webhooks.
type amounts struct{ written, live kube.Amounts }

// limit is the one that the next pod would get, or 0.
func (a amounts) limit() int64 { return cmp.Or(a.written.Limit, a.live.Limit) }

func (t fixTarget) podAmounts(r resourceKind) amounts {
	return amounts{r.amounts(t.written().Resources), r.amounts(t.Pod.Spec.Resources)}
}

func (t fixTarget) containerAmounts(r resourceKind, name string) (a amounts) {
	if written, live := t.written().Container(name), t.Pod.Spec.Container(name); written != nil && live != nil {
		a = amounts{r.amounts(written.Resources), r.amounts(live.Resources)}
	}
	return a
}

// limitsToChange says which limits must change: the container's, the pod's, or both.
func (t fixTarget) limitsToChange(r resourceKind, container string, change doctor.Change) (own, pod bool) {
	wanted, podLimit, ownLimit := r.wanted(change), t.podAmounts(r).limit(), t.containerAmounts(r, container).limit()
	switch {
	case wanted <= 0:
		return false, false
	case podLimit == 0:
		// The pod's cgroup then has the sum of its containers' limits, if it has any.
		return ownLimit > 0 || !change.OnParent, false
	case change.OnParent || ownLimit == 0: // a container without a limit is given the pod's
		return false, true
	}
	return true, wanted > podLimit // a container's limit may not exceed the pod's
}

// podLimits gives the pod-level limits that satisfy every change.
func (t fixTarget) podLimits(changes map[string]doctor.Change) limits {
	highest := limits{}
	for container, change := range changes {
		for _, r := range resourceKinds {
			if _, pod := t.limitsToChange(r, container, change); pod {
				highest[r.name] = max(highest[r.name], r.wanted(change), t.podAmounts(r).limit())
			}
		}
	}
	return highest
}

// resources patches the container's limits and the pod's. It keeps the pod's QoS
// class, which decides the order in which a node evicts pods.
func (t fixTarget) resources(f *Fix, container string, change doctor.Change, podLimits limits) (own, pod *patch.Resources) {
	guaranteed := t.Pod.QOS == corev1.PodQOSGuaranteed
	// Pod-level resources alone decide the class, and their requests cap the containers'.
	podLevel := t.Pod.Spec.Resources != kube.Resources{}
	for _, r := range resourceKinds {
		wanted := r.wanted(change)
		onOwn, onPod := t.limitsToChange(r, container, change)
		switch {
		case wanted <= 0:
			continue
		case !onOwn && !onPod:
			f.notef("the %s limit that applies is set above the pod, on its node, so no patch can raise it", r.name)
			continue
		case t.Pod.QOS == corev1.PodQOSBestEffort:
			f.notef("a %s limit of %s would help, but no command is given, because that would move the pod out of the QoS class BestEffort", r.name, r.format(wanted))
			continue
		}
		if onOwn {
			own = withLimit(own, r, t.containerAmounts(r, container), wanted, guaranteed && !podLevel)
		}
		if onPod {
			pod = withLimit(pod, r, t.podAmounts(r), podLimits[r.name], guaranteed)
		}
	}
	return own, pod
}

// withLimit adds a limit, and a request where the QoS class needs one.
func withLimit(q *patch.Resources, r resourceKind, now amounts, limit int64, guaranteed bool) *patch.Resources {
	if q == nil {
		q = &patch.Resources{Limits: map[string]string{}, Requests: map[string]string{}}
	}
	if limit > now.live.Limit { // a raise must not undo a larger one that is still rolling out
		limit = max(limit, now.written.Limit)
	}
	request := now.written.Request
	if !now.written.HasRequest { // Kubernetes would make a missing request equal to the new limit
		request = now.live.Request
	}
	switch {
	case guaranteed:
		request = limit
	case request > limit || request == limit && limit != now.limit():
		request = limit / 2 // a request equal to the limit could make the pod Guaranteed
	}
	q.Limits[r.name] = r.format(limit)
	if request != now.written.Request || !now.written.HasRequest {
		q.Requests[r.name] = r.format(request)
	}
	return q
}
