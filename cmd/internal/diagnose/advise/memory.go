package advise

import (
	"fmt"
	"math"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

const (
	// No limit is advised below leastLimit, which leaves room for an executable that no metric
	// shows, and for a probe or a shell. No cut is advised of less than leastCut.
	leastLimit, leastCut = 64 * mebibyte, 16 * mebibyte
	// outsideMargin is for memory outside Go's heap, which no collection can shrink.
	outsideMargin = 1.25
	// fullShare of a limit is as good as all of it.
	fullShare = 0.95
)

// goShare is how much of a limit Go is told to stay under.
var goShare = settings.Defaults().MemoryRatio

// limitFor returns the least memory limit for what Go needs and so much outside it.
func limitFor(need, outside float64) float64 {
	return roundUpMemory(max((need+outsideMargin*outside)/goShare, leastLimit))
}

// roomUnder returns the most garbage that fits beside the usual live heap.
func (h heap) roomUnder(limit float64) float64 {
	return (h.gomemlimitUnder(limit)-h.overhead)/heapOverhead - h.usualLive
}

// garbageUnder returns the garbage between two collections under a limit that is no higher
// than today's, for a heap budget that is the given share of it.
func (a *adviser) garbageUnder(limit, budgetShare float64) float64 {
	garbage := a.heap.garbage
	if a.hasBudget() && a.now.memory.limit > 0 {
		garbage = max(garbage-policy.DefaultBudgetShare*a.now.memory.limit, min(garbage, a.heap.usualLive))
	}
	return max(min(garbage+budgetShare*limit, a.heap.roomUnder(limit)), leastGarbage)
}

// extraCollecting returns the CPUs that the advised memory adds to a replica's collections.
func (a *adviser) extraCollecting(work float64) float64 {
	limit := or(a.next.memory.limit, a.next.memory.request)
	if !(limit < or(a.now.memory.limit, a.now.memory.request)) {
		return 0
	}
	return largest(0, work/a.garbageUnder(limit, a.budgetShare())-work/a.heap.garbage)
}

// cheapestLimit returns the limit from least to most at which memory and collections together
// cost least. It passes over those at which collecting would take the CPU that the service needs.
func (a *adviser) cheapestLimit(least, most, budgetShare float64) float64 {
	best, bestCost := max(least, most), math.Inf(1)
	for limit := least; limit <= most; limit = roundUpMemory(limit + 1) {
		garbage := a.garbageUnder(limit, budgetShare)
		cost := limit/bytesPerCPU + or(a.heap.work/garbage, 0)
		extra := a.heap.busyWork/garbage - a.heap.busyWork/a.heap.garbage
		if wouldStarve := extra > 0.01 && a.cpu.peak+extra > capacityOf(a.now.cpu.limit, a.now.procs)/2; cost < bestCost && !wouldStarve {
			best, bestCost = limit, cost
		}
	}
	return best
}

// leastSafeLimit is the floor under every cut.
func (a *adviser) leastSafeLimit() float64 {
	need := a.heap.need
	if !a.obeysGOMEMLIMIT() { // so its garbage is as good as need
		need = max(need, requestMargin*a.all.highest(history.Held))
	}
	return max(limitFor(need, a.heap.outside), roundUpMemory(max(a.leastMemory, requestMargin*a.heap.unscraped)))
}

func (a *adviser) cutMemory() {
	now := a.now.memory
	has := largest(now.limit, now.request)
	if !isKnown(has) {
		return
	}
	if unsorted := max(a.heap.unsorted, a.heap.unscraped); unsorted > or(usualGrowth*a.heap.live, 0)+a.heap.outside+a.heap.overhead+leastCut {
		a.find("live-heap-unknown", doctor.Info, "have every pod scraped for client_golang's default metrics or go_gc_heap_live_bytes, or run fitprocs serve",
			"it has held up to %s at times when its metrics do not tell its live heap from its garbage, so all of that counts as need", size(unsorted))
	}
	limit := a.cheapestLimit(a.leastSafeLimit(), has, a.budgetShare())
	isWorthCutting := func(from float64) bool { return limit <= cutShare*from && from-limit >= leastCut }
	cutsLimit, cutsRequest := isWorthCutting(now.limit), isWorthCutting(now.request)
	if !cutsLimit && !cutsRequest {
		return
	}
	if a.Autoscalers["memory"].Name != "" && isKnown(now.request) { // less garbage would change the use that it goes by too
		a.setRequest("memory", &a.next.memory, limit)
		return
	}
	if cutsLimit {
		a.next.memory.limit = limit
	}
	a.next.memory.request = min(now.request, limit)
	if overflows := a.heap.roomUnder(limit) < a.heap.garbage; !cutsLimit && overflows && a.obeysGOMEMLIMIT() {
		a.next.gomemlimit = a.heap.gomemlimitUnder(limit)
	}
	a.mend("memory-oversized", doctor.Info, "it is given %s and needs %s: %s", size(has), size(limit), a.describeNeed())
	if a.isNow(history.InHoldout) || a.isNow(history.InTreated) {
		a.notes = append(a.notes, "the heap budget shrinks with the limit, so this changes what the holdout measures; finish that first")
	}
	if a.heap.hidesPeaks {
		a.notes = append(a.notes, "try this on a canary first: so much garbage can hide a short peak, and a limit in the program's code would overrule GOMEMLIMIT")
	}
}

func (a *adviser) describeNeed() string {
	h := a.heap
	text := fmt.Sprintf("Go has held at most %s", size(a.all.highest(history.Held)))
	if isKnown(h.live) {
		text = fmt.Sprintf("its live heap has been at most %s, its garbage is usually %s", size(h.live), size(h.garbage))
	}
	text += fmt.Sprintf(", and %s lies outside Go", size(h.outside))
	if h.unseenPeak > 0 {
		text += fmt.Sprintf("; Go once held %s, at its start or between two scrapes", size(h.unseenPeak))
	}
	if extra := toMilli(a.extraCollecting(h.work)); extra > 0 {
		text += fmt.Sprintf("; the smaller heap takes about %s more in each pod, for collections", cpuText(extra))
	}
	return text
}
