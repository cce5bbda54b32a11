package advise

import (
	"cmp"
	"fmt"
	"math"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
)

// setRequest changes a request, unless an autoscaler goes by it. The autoscaler would answer
// with more or fewer pods, each pod's use would follow, and the next advice would move again.
func (a *adviser) setRequest(name string, r *resource, request float64) bool {
	autoscaler := a.Autoscalers[name]
	if autoscaler.Name == "" || !isKnown(r.request) {
		r.request = request
		return true
	}
	text := func(amount float64) string { return cpuQuantity(roundUpCPU(amount)) }
	if name == "memory" {
		text = func(amount float64) string { return memoryQuantity(int64(roundUpMemory(amount))) }
	}
	target := autoscaler.Target * r.request / request
	fix := fmt.Sprintf("to keep as many pods with a request of %s, change the autoscaler's target from %v%% to %.0f%% at the same time", text(request), autoscaler.Target, target)
	if target > 100 {
		fix = fmt.Sprintf("a request of %s would keep its use under the autoscaler's target of %v%%; set that by hand, and watch the number of pods", text(100*request/autoscaler.Target), autoscaler.Target)
	}
	a.find("autoscaler", doctor.Info, fix,
		"the %s request would be %s, but the autoscaler %s adds pods by the use as a share of that request, so it is left as it is", resourceNames[name], text(request), autoscaler.Name)
	return false
}

var resourceNames = map[string]string{"cpu": "CPU", "memory": "memory"}

// mostOf returns the largest amount that a pod can be sure to get.
func (a *adviser) mostOf(name string) float64 {
	return cmp.Or(nodeShare*a.LargestNode[name], math.Inf(1))
}

// raiseRequests goes by what the container cannot do without, so cached files do not count.
func (a *adviser) raiseRequests() {
	const least = 1.1 // times the request
	if !a.hasHistory {
		return
	}
	cpus := min(a.cpu.busy, or(a.next.cpu.limit, math.Inf(1)))
	wanted := min(roundUpCPU(requestMargin*cpus), or(a.next.cpu.limit, math.Inf(1)), toMilli(a.mostOf("cpu")))
	if was := or(a.next.cpu.request, 0); min(cpus, wanted) > least*was && a.setRequest("cpu", &a.next.cpu, wanted) {
		a.mend("request-too-low", doctor.Info, "under load it uses %s and requests %s, and on a busy node it gets only its request", cpuText(cpus), orNone(was, cpuText))
	}
	bytes := min(quantile(a.all.byStep(a.Steps, figure(history.Anonymous)), busyQuantile), or(a.next.memory.limit, math.Inf(1)))
	if !isKnown(bytes) {
		return
	}
	if a.next.gomemlimit != a.now.gomemlimit && isKnown(a.next.gomemlimit) || a.next.memory.request < a.now.memory.request {
		return // it will not hold what it did
	}
	wanted = min(roundUpMemory(requestMargin*bytes), or(a.next.memory.limit, math.Inf(1)), math.Floor(a.mostOf("memory")/mebibyte)*mebibyte)
	if was := or(a.next.memory.request, 0); min(bytes, wanted) > least*was && a.setRequest("memory", &a.next.memory, wanted) {
		a.mend("request-too-low", doctor.Info, "it holds %s and requests %s, so a node that runs short evicts it early", size(bytes), orNone(was, size))
	}
}

func orNone(amount float64, text func(float64) string) string {
	if amount == 0 {
		return "none"
	}
	return text(amount)
}
