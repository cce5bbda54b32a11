package advise

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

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
