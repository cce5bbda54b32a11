package advise

import (
	"math"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
	"github.com/fitprocs/fitprocs/internal/goruntime"
)

const (
	// usualGrowth is the heap's goal over its live part, at Go's default GOGC.
	usualGrowth = 1 + goruntime.DefaultGOGC/100
	// A goal above hidingGrowth times the live heap can swallow a short peak without a trace. Such a
	// heap gets hiddenGrowth times the live heap that was seen.
	hidingGrowth, hiddenGrowth = 2.5, 3

	// Go holds heapOverhead times its heap, for bookkeeping and to keep clear of GOMEMLIMIT.
	heapOverhead = 1.06
	// leastOverhead is what it holds besides its heap and stacks, and leastHeap its smallest goal.
	leastOverhead, leastHeap = 6 * mebibyte, 4 * mebibyte
	// leastGarbage keeps a full heap from being taken for one that is collected infinitely often.
	leastGarbage = mebibyte / 4

	// Without the collector's own figure, a collection is taken to cost this much CPU time for
	// each live byte: 1 ms for each MiB. That is for a heap full of pointers; others cost less.
	secondsPerLiveByte = 1e-3 / mebibyte
	// mostInCollector is the share of its CPU time that Go allows the collector.
	mostInCollector = 0.5
)

// fillInLive gives each moment its live heap, where anything shows it.
func fillInLive(replicas []moments) {
	growths := make([]float64, len(replicas))
	for i, ms := range replicas {
		growths[i] = median(ms.values(func(m moment) float64 {
			return m.of(history.HeapGoal) / max(m.of(history.InferredLive), mebibyte)
		}))
	}
	for i, ms := range replicas {
		for j := range ms {
			ms[j].live = liveIn(ms[j], or(growths[i], largest(growths...)))
		}
	}
}

// liveIn takes the usual ratio of the replica's goal to its inferred live heap, which may be unknown.
func liveIn(m moment, growth float64) float64 {
	goal, gogc, inferred := m.of(history.HeapGoal), m.of(history.GOGC), m.of(history.InferredLive)
	switch {
	case isKnown(m.of(history.Live)):
		return m.of(history.Live)
	case m.GoalShowsLive(m.step):
		return goal / (1 + gogc/100)
	case !isKnown(growth):
		return unknown
	// An inference is a mean over minutes. A goal that GOGC has a part in shows shorter peaks.
	case m.of(history.HeapBudget) > 0:
		return largest(inferred, (goal-m.of(history.HeapBudget))/usualGrowth)
	case isKnown(gogc):
		if history.IsOff(gogc) {
			return inferred
		}
		return largest(inferred, goal/(1+gogc/100))
	}
	return largest(inferred, goal/growth)
}

// heap is what a container's memory consists of. Amounts are in bytes, at the peak of any replica.
type heap struct {
	live float64 // unknown if nothing shows it
	// need is the least that Go should be allowed, and overhead the part of it that is not heap.
	need, overhead float64
	// unseenPeak is what Go once held between two scrapes or before the history, or 0.
	unseenPeak float64
	hidesPeaks bool
	// unsorted is the largest heap whose live part is unknown, or 0. unscraped is the largest
	// working set at a time from which there are no metrics of Go, or 0.
	unsorted, unscraped float64
	// outside is the rest of the working set, and anonymous the part of that which is not files.
	outside, anonymous float64

	// usualLive and garbage are the heap's two parts at a collection, in the newest replicas.
	usualLive, garbage float64
	// work is the collector's CPUs times the garbage between collections, which is the same
	// whatever that garbage is. busyWork is its value under heavy load.
	work, busyWork float64
}

func heapOf(p past) heap {
	h := heap{live: largest(p.all.lives()...)}
	var room, highWater float64
	for _, ms := range p.byReplica {
		goal, live, stacks := ms.highest(history.HeapGoal), largest(ms.lives()...), or(ms.highest(history.Stacks), 0)
		if !isKnown(goal) {
			continue
		}
		budget := or(ms.highest(history.HeapBudget), 0) // it gives way, and shrinks with the limit
		hidesPeaks := goal-budget > hidingGrowth*or(live, h.live)+leastHeap
		growth := float64(usualGrowth)
		if hidesPeaks {
			growth, h.hidesPeaks = hiddenGrowth, true
		}
		// Where nothing shows the live heap, all of the heap may be live. An inference is
		// missing only between two collections, and the next one shows what has stayed.
		if !ms[0].Has(history.InferredLive) {
			h.unsorted = largest(h.unsorted, largest(ms.where(func(m moment) bool { return !isKnown(m.live) }).values(heapIn)...))
		}
		room = largest(room, growth*live, h.unsorted)
		held := min(ms.highest(history.Held), or(ms.highest(history.WorkingSet), ms.highest(history.Held)))
		h.overhead = largest(h.overhead, stacks+leastOverhead, held-heapOverhead*goal)

		// Fragmentation and the runtime's reservations explain some of the high-water mark.
		if mark := ms.highest(history.HighWater); mark > 1.5*goal+stacks+4*leastOverhead {
			h.unseenPeak = max(h.unseenPeak, mark)
		} else if !hidesPeaks {
			highWater = largest(highWater, mark-heapOverhead*min(budget, largest(goal-usualGrowth*live, 0)))
		}
	}
	h.need = max(heapOverhead*max(room, leastHeap)+h.overhead, highWater, h.unseenPeak)
	// The working set lacks an executable that the node had cached. Once the node drops that,
	// the container pays for it.
	h.outside = largest(slices.Concat([]float64{0}, p.all.values(beyondGo(history.WorkingSet)), p.all.values(beyondGo(history.Resident)))...)
	h.anonymous = or(largest(p.all.values(beyondGo(history.Anonymous))...), h.outside)
	h.unscraped = largest(0, p.all.where(func(m moment) bool {
		return !isKnown(largest(m.before(history.Held), m.of(history.Held), m.At(history.Held, m.step+1)))
	}).highest(history.WorkingSet))
	h.addCollector(p)
	return h
}

// beyondGo returns how much of a figure Go does not hold. The two are scraped at different
// times, so Go's is taken from the steps around too, and a start with no step after it tells nothing.
func beyondGo(f history.Figure) func(moment) float64 {
	return func(m moment) float64 {
		held := m.At(history.Held, m.step+1)
		if m.isStart && !isKnown(held) {
			return unknown
		} else if m.isStart { // Go may have given its peak back before its first scrape
			held = largest(held, m.At(history.HighWater, m.step+1))
		}
		return max(0, m.of(f)-largest(m.before(history.Held), m.of(history.Held), held))
	}
}

// heapIn returns the heap's size at its largest. An idle program does not reach its goal.
func heapIn(m moment) float64 {
	return min(m.of(history.HeapGoal), or(m.of(history.Held), math.Inf(1)))
}

func garbageIn(m moment) float64 { return max(m.of(history.HeapGoal)-m.live, m.live/100, leastGarbage) }

func (h *heap) addCollector(p past) {
	h.usualLive, h.garbage = unknown, unknown
	for _, ms := range p.current() { // the arms of a holdout differ
		h.usualLive, h.garbage = largest(h.usualLive, median(ms.lives())), largest(h.garbage, median(ms.values(garbageIn)))
	}
	for _, ms := range slices.Backward(p.byReplica) {
		h.usualLive, h.garbage = or(h.usualLive, median(ms.lives())), or(h.garbage, median(ms.values(garbageIn)))
	}
	works := p.all.values(func(m moment) float64 { return collectorCPUs(m) * garbageIn(m) })
	h.work, h.busyWork = or(mean(works), 0), or(quantile(works, busyQuantile), 0)
}

// collectorCPUs is all that collections cost in a moment, and not only the collector's own time.
func collectorCPUs(m moment) float64 {
	cpus := m.of(history.CPU)
	if own := or(m.of(history.CollectorCPU), m.of(history.CollectorShare)*cpus); isKnown(own) {
		return min(cpus, own*doctor.CollectionCost(int(or(m.of(history.GOMAXPROCS), 1))))
	}
	return min(mostInCollector*cpus, m.of(history.Allocation)/garbageIn(m)*m.live*secondsPerLiveByte)
}
