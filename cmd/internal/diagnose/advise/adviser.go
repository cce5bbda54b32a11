package advise

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
)

const (
	// bytesPerCPU is the memory that costs as much as a CPU, as clouds price them. It ranks
	// the advice, and says how much memory it is worth to save a collection.
	bytesPerCPU = 8 << 30
	// A cut is advised only to cutShare of the present value, or less. With the margins in what is
	// advised, that keeps noise from moving a value again once it has been set.
	cutShare = 0.75
	// A request covers the use in busyQuantile of the steps, with requestMargin.
	busyQuantile, requestMargin = 0.95, 1.15
	// nodeShare leaves some of a node to the pods that every node has.
	nodeShare = 0.8
)

// A resource is a request and a limit, each of which may be unknown or none.
type resource struct{ request, limit float64 }

// given is [Settings] with NaN for nil. A GOMEMLIMIT of none is infinite.
type given struct {
	cpu, memory       resource
	procs, gomemlimit float64
}

// An adviser works out the advice for one container.
type adviser struct {
	*history.Container
	past
	heap       heap
	cpu        cpuUse
	minHistory time.Duration

	now, next given
	findings  []Finding
	notes     []string
	// mayCut is false once a finding has shown that the history does not tell the need.
	mayCut bool
	// hasHistory is false if it tells too little even to raise a request.
	hasHistory bool

	kills       int
	leastMemory float64 // that earlier kills call for
	budgetGain  *BudgetGain
}

func adviseContainer(c *history.Container, g history.Grid, minHistory time.Duration) *Workload {
	a := &adviser{Container: c, past: pastOf(c, g), minHistory: minHistory, mayCut: true}
	a.now = a.present()
	a.next, a.heap, a.cpu = a.now, heapOf(a.past), a.cpuUse()

	// What is short of something comes first, since it forbids every cut.
	a.checkHistory()
	a.checkRise()
	if c.HasSpec {
		a.relieveMemory()
		a.relieveCPU()
		if a.mayCut {
			a.cutMemory()
			a.cutCPU()
		}
		a.raiseRequests()
		a.fitGOMEMLIMIT()
		a.fitGOMAXPROCS()
		a.offerBudget()
	}
	return a.row()
}

// find records a finding whose fix is in words.
func (a *adviser) find(code string, severity doctor.Severity, fix, format string, args ...any) {
	a.findings = append(a.findings, Finding{Code: code, Severity: severity, Message: fmt.Sprintf(format, args...), Fix: fix})
}

// mend records a finding whose fix is the advice.
func (a *adviser) mend(code string, severity doctor.Severity, format string, args ...any) {
	a.findings = append(a.findings, Finding{Code: code, Severity: severity, Message: fmt.Sprintf(format, args...), isPatched: true})
}

// hold records a finding that forbids every cut.
func (a *adviser) hold(code string, severity doctor.Severity, fix, format string, args ...any) {
	a.mayCut = false
	a.find(code, severity, fix, format+", so nothing is cut", args...)
}

func (a *adviser) checkHistory() {
	const (
		leastCoverage = 0.9
		// cAdvisor's samples come at uneven times, so a step with this share of them is whole.
		wholeStep = 2.0 / 3
	)
	covered := a.all.byStep(a.Steps, func(m moment) float64 {
		if !isKnown(m.of(history.HeapGoal)) {
			return unknown
		}
		return min(1, m.of(history.Coverage)/wholeStep)
	})
	var steps, share float64
	if first := slices.IndexFunc(covered, isKnown); first >= 0 {
		steps = float64(len(known(covered)))
		for _, c := range covered[first+1:] {
			share += or(c, 0) / float64(a.Steps-first-1)
		}
	}
	length := time.Duration(steps) * a.Step
	switch lacking := a.lacking(); {
	case lacking != "":
		a.hold("missing-metrics", doctor.Info, "have Prometheus scrape and keep those series", "Prometheus does not have its %s", lacking)
	case length < a.minHistory-a.minHistory/10 || steps < 4:
		a.hold("short-history", doctor.Info, "ask again once there is more, and with a --since that is long enough", "there is only about %s of history, of the %s that it takes to see a peak", cli.Roughly(length), cli.Roughly(max(a.minHistory, 4*a.Step)))
	case share < leastCoverage:
		a.hold("history-has-gaps", doctor.Info, "ask with a --since that begins after the gaps; for a job, measure a run with fitprocs size",
			"it was running and scraped for only %.0f%% of the time, and its peak may be in a gap", 100*share)
	default:
		a.hasHistory = true
	}
}

// lacking names a figure without which a cut could be unsafe, or is "".
func (a *adviser) lacking() string {
	lacks := func(f history.Figure) bool { return !isKnown(a.all.highest(f)) }
	switch {
	case !a.HasSpec:
		return "requests and limits, from kube-state-metrics"
	case lacks(history.WorkingSet):
		return "use of memory, from the kubelet"
	case lacks(history.Held):
		return "go_memstats_sys_bytes and go_memstats_heap_released_bytes, from the program"
	case lacks(history.CPU):
		return "use of CPU, from the kubelet"
	case lacks(history.Restarts):
		return "restarts, from kube-state-metrics"
	case lacks(history.Throttled) && a.now.cpu.limit > 0:
		return "throttling, from the kubelet"
	}
	return ""
}

func (a *adviser) checkRise() {
	up, ok := findRise(a.past)
	if !ok {
		return
	}
	took := time.Duration(up.steps) * a.Step
	outlook := ""
	if left := (a.now.memory.limit - or(up.last, up.to)) / up.by * took.Hours(); left > 0 && left < 365*24 {
		outlook = fmt.Sprintf(", so it would fill the limit in about %s", cli.Roughly(time.Duration(left*float64(time.Hour))))
	}
	a.hold("memory-rising", doctor.Warning, "compare two heap profiles that are taken some hours apart; if it is a cache, ask again once that is full",
		"memory that no collection frees has reached %s, and rose by %s in %s%s; that is a leak, or a cache that is still filling", size(or(up.last, up.to)), size(up.by), cli.Roughly(took), outlook)
}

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

func (a *adviser) row() *Workload {
	slices.SortStableFunc(a.findings, func(x, y Finding) int { return cmp.Compare(y.Severity.Rank(), x.Severity.Rank()) })
	pods := len(a.current())
	freed := func(now, next resource) float64 { return float64(pods) * (or(now.request, 0) - or(next.request, 0)) }
	changed := func(now, next float64) float64 {
		if next == now {
			return unknown
		}
		return next
	}
	w := &Workload{
		Workload: a.Workload, Container: a.Name, Pods: pods,
		Now: a.now.public(),
		Advice: given{
			resource{changed(a.now.cpu.request, a.next.cpu.request), changed(a.now.cpu.limit, a.next.cpu.limit)},
			resource{changed(a.now.memory.request, a.next.memory.request), changed(a.now.memory.limit, a.next.memory.limit)},
			changed(a.now.procs, a.next.procs), changed(a.now.gomemlimit, a.next.gomemlimit),
		}.public(),
		Use: Use{
			WorkingSet: ifKnown[int64](a.all.highest(history.WorkingSet)), Live: ifKnown[int64](a.heap.live), Garbage: ifKnown[int64](a.heap.garbage),
			Allocation: ifKnown[int64](mean(a.all.figures(history.Allocation))), CPU: ifKnown[float64](a.cpu.busy), PeakCPU: ifKnown[float64](a.cpu.peak),
		},
		Frees:      Frees{toMilli(freed(a.now.cpu, a.next.cpu)), int64(freed(a.now.memory, a.next.memory)), toMilli(float64(pods) * a.extraCollecting(a.heap.work))},
		BudgetGain: a.budgetGain, Holdout: compareArms(a.past), Findings: append([]Finding{}, a.findings...), Notes: append([]string{}, a.notes...),
		isInit: a.Replicas[len(a.Replicas)-1].Has(history.IsInit), kills: a.kills, chart: timelineOf(a.past),
	}
	if w.Use.WorkingSet != nil {
		w.Use.Outside = ifKnown[int64](a.heap.outside)
	}
	if a.now.isGuaranteed() && !a.next.isGuaranteed() {
		w.Notes = append(w.Notes, "the requests will no longer equal the limits, so the pods leave the QoS class Guaranteed, and lose any CPUs that their node reserves for them")
	}
	return w
}

func (s given) isGuaranteed() bool {
	return s.cpu.request == s.cpu.limit && s.memory.request == s.memory.limit
}

func (s given) public() Settings {
	if math.IsInf(s.gomemlimit, 1) {
		s.gomemlimit = unknown
	}
	return Settings{
		ifKnown[float64](s.cpu.request), ifKnown[float64](s.cpu.limit), ifKnown[int64](s.memory.request), ifKnown[int64](s.memory.limit),
		ifKnown[int64](s.procs), ifKnown[int64](s.gomemlimit),
	}
}

// present returns the settings of the newest pod. If that is not being scraped, Go's are the last that were.
func (a *adviser) present() given {
	newest := a.Replicas[len(a.Replicas)-1]
	procs := newest.Last(history.GOMAXPROCSNow)
	return given{
		cpu:        resource{newest.Last(history.CPURequestNow), newest.Last(history.CPULimitNow)},
		memory:     resource{newest.Last(history.MemoryRequestNow), newest.Last(history.MemoryLimitNow)},
		procs:      or(procs, a.all.latest(figure(history.GOMAXPROCS))),
		gomemlimit: or(gomemlimitOf(newest.Last(history.GOMEMLIMITNow), procs), a.all.latest(moment.gomemlimit)),
	}
}

// isNow reports whether the program had a figure when it was last scraped.
func (a *adviser) isNow(f history.Figure) bool {
	for _, m := range slices.Backward(a.all) {
		if isKnown(m.of(history.HeapGoal)) {
			return isKnown(m.of(f))
		}
	}
	return false
}
