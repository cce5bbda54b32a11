package advise

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

const (
	// No limit is advised below leastLimit, which leaves room for a probe or a shell. No cut
	// is advised of less than leastCut.
	leastLimit, leastCut = 32 * mebibyte, 16 * mebibyte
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

// gomemlimitUnder leaves room for cached files too, unless Go needs it. They give way.
func (h heap) gomemlimitUnder(limit float64) float64 {
	whole := float64(policy.DefaultMemory(int64(limit)))
	return math.Floor(max(whole-h.outside, min(h.need, whole-h.anonymous))/mebibyte) * mebibyte
}

// roomUnder returns the most garbage that fits beside the usual live heap.
func (h heap) roomUnder(limit float64) float64 {
	return (h.gomemlimitUnder(limit)-h.overhead)/heapOverhead - h.usualLive
}

// followsMemory reports whether the import fits GOMEMLIMIT to whatever the limit is.
func (a *adviser) followsMemory() bool {
	return a.isNow(history.HasImport) && !a.isNow(history.MemoryFromEnv) && !a.isNow(history.MemoryFromProgram) && !math.IsInf(a.now.gomemlimit, 1)
}

// obeysGOMEMLIMIT is false where the variable is known to have no effect.
func (a *adviser) obeysGOMEMLIMIT() bool {
	return !a.isNow(history.PredatesGOMEMLIMIT) && !a.isNow(history.MemoryFromProgram)
}

// underPresentMemory returns the moments that had today's memory settings. The others cannot
// show what is wrong with those.
func (a *adviser) underPresentMemory() moments {
	const drift = 0.02 // of a GOMEMLIMIT that follows the memory in use
	return a.all.where(func(m moment) bool {
		isSame := m.gomemlimit() == a.now.gomemlimit || !isKnown(m.gomemlimit()) || m.had(history.GOMEMLIMIT, a.now.gomemlimit, drift) && !math.IsInf(a.now.gomemlimit, 1)
		return m.had(history.MemoryLimit, a.now.memory.limit, 0) && (isSame || a.followsMemory())
	})
}

// relieveMemory is for a container that has been killed, or has come close.
func (a *adviser) relieveMemory() {
	if a.checkKills() {
		return
	}
	limit, present := a.now.memory.limit, a.underPresentMemory()
	needed := limitFor(a.heap.need, a.heap.anonymous)
	squeezed := present.where(func(m moment) bool {
		return m.IsAtGOMEMLIMIT(m.step) && m.of(history.HeapGoal) < 1.15*m.live && !m.isStart
	})
	switch peak := present.highest(history.Anonymous); {
	case a.isOften(squeezed):
		a.mayCut = false
		a.raiseMemory(needed)
		a.next.gomemlimit = a.heap.gomemlimitUnder(or(a.next.memory.limit, needed))
		a.mend("gc-thrashing", doctor.Warning, "the garbage collector ran again and again, because %s of the heap was in use and GOMEMLIMIT is %s, so it freed next to nothing",
			size(largest(squeezed.lives()...)), size(squeezed.highest(history.GOMEMLIMIT)))
	case peak >= fullShare*limit:
		a.mayCut = false
		if isAllGarbage := needed <= limit && a.obeysGOMEMLIMIT() && !a.followsMemory(); isAllGarbage {
			a.next.gomemlimit = a.heap.gomemlimitUnder(limit)
		} else {
			a.raiseMemory(max(needed, float64(doctor.RaisedLimit(int64(limit)))))
		}
		a.mend("memory-peak", doctor.Warning, "it has used up to %s of the memory limit of %s, so a little more would have had it killed", size(peak), size(limit))
	}
}

// checkKills reports whether there was a kill that today's limit has not answered.
func (a *adviser) checkKills() bool {
	var kills, unexplained, others, lastStep int
	var killedUnder float64 // the highest limit
	for _, ms := range a.byReplica {
		before := kills
		for _, m := range ms {
			// The reason can be scraped a step after the count.
			wasKilled := isKnown(largest(m.of(history.EndedByKill), m.At(history.EndedByKill, m.step+1)))
			switch {
			case wasKilled && m.restarts > 0:
				kills += m.restarts
			case isKnown(m.of(history.EndedByKill)) && m.step > ms[0].step && !isKnown(m.before(history.EndedByKill)) && kills == before: // it was not restarted
				kills++
			default:
				if !isKnown(largest(m.of(history.EndedOtherwise), m.At(history.EndedOtherwise, m.step+1))) {
					unexplained += m.restarts
				} else {
					others += m.restarts
				}
				continue
			}
			// A step in which the limit was raised shows the new one.
			limit := min(m.of(history.MemoryLimit), or(m.before(history.MemoryLimit), math.Inf(1)))
			killedUnder, lastStep = largest(killedUnder, limit), max(lastStep, m.step)
		}
		if kills == before && ms[0].Has(history.EndedByKill) { // before the history began
			a.leastMemory = largest(a.leastMemory, ms.highest(history.MemoryLimit))
		}
	}
	if unexplained > 0 {
		f := doctor.Restarted(unexplained, "")
		a.hold(f.Code, f.Severity, "keep kube_pod_container_status_last_terminated_reason, which tells why", "%s", f.Message)
	} else if others > 0 {
		a.find("restarted", doctor.Info, "kubectl logs --previous may say why", "%s, and not for lack of memory", doctor.Restarted(others, "").Summary)
	}
	if kills == 0 {
		return false
	}
	f := doctor.Killed(kills, max(a.End.Sub(a.EndOf(lastStep-1)), time.Second))
	a.leastMemory = max(a.leastMemory, float64(doctor.RaisedLimit(int64(killedUnder))))
	switch {
	case killedUnder == 0:
		a.kills = kills
		a.hold(f.Code, f.Severity, "it had no limit of its own, so its node or its pod ran out: raise the memory requests there", "%s", f.Message)
	case a.now.memory.limit <= killedUnder:
		a.kills, a.mayCut = kills, false
		a.raiseMemory(max(a.leastMemory, limitFor(a.heap.need, a.heap.anonymous)))
		a.mend(f.Code, f.Severity, "%s; it never reached its true peak, so the new limit is a first guess, and nothing is cut", f.Message)
	default:
		a.find(f.Code, doctor.Info, "that kill needs no fix, unless there is another", "%s; it had at most %s then, so its limit is not cut below %s", f.Message, size(killedUnder), size(a.leastMemory))
		return false
	}
	return true
}

// raiseMemory keeps a request that equals the limit so.
func (a *adviser) raiseMemory(limit float64) {
	if most := math.Floor(a.mostOf("memory")/mebibyte) * mebibyte; limit > most && a.now.memory.limit > 0 {
		a.find("too-large-for-nodes", doctor.Warning, "spread its data over more pods, or add larger nodes", "it should have %s, and the largest node has room for %s", size(limit), size(most))
		limit = most
	}
	if !(limit > a.now.memory.limit) {
		return
	}
	a.next.memory.limit = limit
	if a.now.memory.request == a.now.memory.limit {
		a.setRequest("memory", &a.next.memory, limit)
	}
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

// hasBudget looks at every pod, since some may be in a holdout.
func (a *adviser) hasBudget() bool {
	return slices.ContainsFunc(a.current(), func(ms moments) bool {
		last := ms[len(ms)-1]
		return last.of(history.HeapBudget) > 0 || isKnown(last.of(history.InTreated))
	})
}

func (a *adviser) budgetShare() float64 {
	if a.hasBudget() {
		return policy.DefaultBudgetShare
	}
	return 0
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

// fitGOMEMLIMIT sets the variable to go with a new limit, or because it does not fit today's.
func (a *adviser) fitGOMEMLIMIT() {
	limit, has := a.next.memory.limit, a.now.gomemlimit
	if a.followsMemory() || !a.obeysGOMEMLIMIT() {
		if a.next.gomemlimit != has && a.isNow(history.MemoryFromProgram) {
			a.find("env-overridden", doctor.Warning, fmt.Sprintf("change the program's call to debug.SetMemoryLimit(%.0f << 20), or remove it", a.next.gomemlimit/mebibyte),
				"the program sets GOMEMLIMIT itself, so the variable would have no effect")
		}
		a.next.gomemlimit = has
		return
	}
	if !isKnown(limit) {
		return
	}
	h := a.heap
	if math.IsInf(has, 1) && limit >= a.now.memory.limit { // even files in memory are no worse off than with none
		h.outside = h.anonymous
	}
	wanted := h.gomemlimitUnder(limit)
	// A GOMEMLIMIT that the heap has outgrown would turn a tight fit into thrashing.
	fits := wanted >= 1.25*or(a.heap.live, a.all.highest(history.HeapGoal))+a.heap.overhead
	severity := doctor.Info
	if a.all.highest(history.Anonymous) >= limit/2 {
		severity = doctor.Warning
	}
	switch {
	case limit < a.now.memory.limit: // a cut leaves room for the need
		wanted = min(wanted, or(has, wanted))
	case !fits:
		return
	case limit > a.now.memory.limit:
	case math.IsInf(has, 1):
		a.mend("no-memory-limit", severity, "GOMEMLIMIT is not set, so Go does not know about the memory limit of %s, and may free memory too late to stay under it", size(limit))
	case has > fullShare*limit:
		a.mend("memory-limit-too-high", doctor.Warning, "GOMEMLIMIT is %s, which leaves too little of the memory limit of %s for memory that Go does not count", size(has), size(limit))
	default:
		return
	}
	a.next.gomemlimit = wanted
}

// offerBudget leaves the budget out of the patch, since it may need a rebuild, and should be proved with a holdout.
func (a *adviser) offerBudget() {
	gogc := a.all.latest(figure(history.GOGC))
	hasDefaultGOGC := gogc == 100 || !isKnown(gogc) && !a.heap.hidesPeaks
	if !a.mayCut || !hasDefaultGOGC || !isKnown(a.now.memory.limit) || a.hasBudget() || a.isNow(history.InHoldout) || !a.obeysGOMEMLIMIT() {
		return
	}
	limit := a.cheapestLimit(min(a.leastSafeLimit(), a.now.memory.limit), a.now.memory.limit, policy.DefaultBudgetShare)
	garbage := a.garbageUnder(limit, policy.DefaultBudgetShare)
	saved, used := a.heap.work/a.heap.garbage-a.heap.work/garbage, mean(a.all.figures(history.CPU))
	if !doctor.IsWorthABudget(saved/used, used) {
		return
	}
	a.budgetGain = &BudgetGain{doctor.BudgetGain{CPUShare: toMilli(saved / used), ExtraBytes: int64(garbage - a.heap.garbage)}, int64(limit)}
	fix := "add " + doctor.BudgetImport
	if a.isNow(history.HasImport) {
		fix = "set " + settings.HeapBudgetVariable + "=on"
	}
	certainty := doctor.Guessed
	if isKnown(largest(a.all.highest(history.CollectorCPU), a.all.highest(history.CollectorShare))) {
		certainty = doctor.Estimated
	}
	a.find("no-heap-budget", doctor.Info, fmt.Sprintf("%s, with a memory limit of %s and no GOMEMLIMIT, and prove the gain with %s", fix, memoryQuantity(int64(limit)), settings.HoldoutVariable),
		"a heap budget would let the garbage collector run less often, and save about %.0f%% of the CPU time for %s more memory (%s)", 100*saved/used, size(garbage-a.heap.garbage), certainty)
}
