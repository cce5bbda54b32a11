package adaptive

import (
	"math"
	"time"

	"github.com/fitprocs/fitprocs/internal/policy"
)

const epsilon = 1e-6

// Sample holds the counters that the controller reads. All are running totals.
type Sample struct {
	At        time.Duration // on a monotonic clock
	Own       time.Duration // CPU time of this process
	Group     time.Duration // CPU time of all processes under the same limit; equal to Own if unknown
	Work      uint64        // objects allocated, as a measure of the work done
	Mapped    int64         // Go's memory, which alone is not a running total
	Throttled time.Duration // time throttled, summed over CPUs; stays zero if unknown
	Changing  time.Duration // time spent changing GOMAXPROCS
}

// Step is what to do until the next sample.
type Step struct {
	Width  int
	Wait   time.Duration
	Narrow bool
}

// The thresholds for switching between wide and narrow.
const (
	// widenBelowShare is the share of the CPU limit that demand must stay under for the
	// controller to go wide again. Load arrives unevenly, so above this share many periods
	// would be throttled.
	widenBelowShare = 0.9
	// maxExcessShare is the excess at which the controller goes narrow, as a share of one
	// cycle's quota. An overload therefore begins with at most about this share of a
	// period spent throttled.
	maxExcessShare = 0.6
	// The CPU that running wide wastes is taken off the limit wasteWeight times. Where a
	// quarter more is spent, that keeps it narrow from about half of the limit up. Under such
	// a load more Ps gain little, and they would use up what the heap budget has saved.
	wasteWeight = 2
	// The cost ratio is coarse in a program that allocates little. Counting no more than this
	// share as wasted lets a load under a third of the limit run wide, whatever it says.
	maxWasteShare = 0.3
)

// How often the controller takes samples and makes changes.
const (
	// The controller plans in cycles. A cycle is one period, or several if a period is
	// shorter than minCycle.
	minCycle        = 100 * time.Millisecond
	samplesPerCycle = 10
	// The averages of CPU usage cover about this many cycles.
	recentCycles = 5
	// MinWait is the shortest time between samples. It is about one kernel tick, since the
	// usage counters do not change more often than that.
	MinWait = 4 * time.Millisecond
	// IdleWait is the longest time between samples. It is long because just waking an idle
	// Go process can cost 0.4 ms of CPU.
	IdleWait = time.Second
	// While usage is below the share lightUse of the CPU limit, one sample a cycle is
	// enough. Below idleUse CPUs, the time between samples grows to IdleWait.
	lightUse, idleUse = 0.1, 0.02
	// ChangeGap is the shortest time between two increases of GOMAXPROCS. A decrease never
	// waits.
	ChangeGap = 50 * time.Millisecond
)

// chooser holds the state that is kept between samples.
type chooser struct {
	policy.Adaptive
	cycle time.Duration
	step  Step
	last  Sample

	costs  costModel
	excess time.Duration
	narrow narrowState

	// Recent averages, in CPUs: this process's usage, that of one of its Ps, and that of
	// other processes beyond the reserve.
	own, perP, others float64
	changeCost        time.Duration // recent average time that a change took

	busyAt    time.Duration // when the process was last seen to be busy
	widenFrom time.Duration // the earliest time for the next increase
	started   bool
}

// newChooser returns one that starts wide.
func newChooser(p policy.Adaptive) *chooser {
	if p.Period <= 0 {
		p.Period = minCycle
	}
	c := &chooser{Adaptive: p, cycle: (minCycle + p.Period - 1) / p.Period * p.Period}
	c.own = p.Available() // assume a busy process, so that the first samples come quickly
	c.step = Step{Width: p.Widest(), Wait: c.cycle / samplesPerCycle}
	return c
}

// usage is what happened between two samples.
type usage struct {
	span, own, others time.Duration
	work              uint64
	throttled         time.Duration
}

// Next takes a sample and returns the step that follows from it.
func (c *chooser) Next(s Sample) Step {
	if !c.started {
		c.started, c.last, c.busyAt = true, s, s.At
	}
	if s.At <= c.last.At {
		return c.step
	}
	u := c.record(s)
	c.updateExcess(u, s.At)

	var width int
	var wait time.Duration
	if c.step.Narrow {
		width, wait = c.runNarrow(u, s.At)
	} else {
		width, wait = c.runWide()
	}
	if c.own < lightUse*c.Available() && !c.step.Narrow || s.At-c.busyAt > c.cycle*samplesPerCycle {
		wait = max(s.At-c.busyAt, c.cycle)
	}
	if width > c.step.Width && s.At < c.widenFrom {
		// It is too soon to widen again. The change is not queued: the next sample decides
		// anew.
		width, wait = c.step.Width, min(wait, c.widenFrom-s.At)
	} else if width > c.step.Width {
		c.widenFrom = s.At + ChangeGap
	}
	c.step.Width, c.step.Wait = width, min(max(wait, MinWait), IdleWait)
	return c.step
}

// record updates the averages with a new sample. A counter that has gone backwards
// counts as unchanged.
func (c *chooser) record(s Sample) usage {
	last := c.last
	u := usage{span: s.At - last.At, own: max(s.Own-last.Own, 0), work: max(s.Work, last.Work) - last.Work, throttled: max(s.Throttled-last.Throttled, 0)}
	// The process's and the cgroup's counters are updated at different moments, so the
	// difference may be a little below zero.
	u.others = max(max(s.Group-last.Group, 0)-u.own-scale(u.span, c.Reserve), -min(u.own, MinWait))
	if c.Reserve > 0 {
		u.others = max(u.others, 0)
	}

	weight := 1 - math.Exp(-rate(u.span, recentCycles*c.cycle))
	c.own += weight * (rate(u.own, u.span) - c.own)
	c.perP += weight * (rate(u.own, u.span)/float64(c.step.Width) - c.perP)
	c.others += weight * (rate(u.others, u.span) - c.others)
	if rate(u.own, u.span) > idleUse {
		c.busyAt = s.At
	}
	if cost := s.Changing - last.Changing; cost > 0 {
		c.changeCost += (min(cost, c.cycle/2) - c.changeCost) / 8
	} else {
		c.changeCost -= scale(c.changeCost, weight/20) // decays, so that a few slow changes are forgotten in time
	}
	// Memory is slow when it is first touched, whatever the width.
	if hasGrown := s.Mapped-last.Mapped > negligibleGrowth; !hasGrown {
		c.costs.update(u, s.At, !c.step.Narrow)
	}
	c.last = s
	return u
}

// updateExcess adds what the work cost when wide, or would have cost, to the excess, and
// switches state if the excess has reached either end.
func (c *chooser) updateExcess(u usage, now time.Duration) {
	ratio := c.costs.ratio(now)
	cost, allowed, whenNarrow := u.own, c.Available(), c.own/ratio
	if c.step.Narrow {
		cost, allowed, whenNarrow = scale(cost, ratio), widenBelowShare*allowed, c.own
	}
	waste := whenNarrow * min(ratio-1, maxWasteShare)
	allowed = max(allowed-wasteWeight*waste, 0)
	// Time spent throttled is demand too. It also reveals a process that uses the quota
	// but is not counted in Group.
	demand := cost + u.others + u.throttled
	// A sample that comes late suggests that the process was throttled, even where that
	// counter is unknown. So the extra time does not count as CPU time that was on offer.
	supply := scale(min(u.span, c.step.Wait+MinWait), allowed)
	c.excess = min(max(c.excess+demand-supply, 0), c.maxExcess())

	if c.excess == c.maxExcess() && !c.step.Narrow {
		c.step.Narrow, c.narrow = true, narrowState{from: now, cycleEnd: now + c.cycle}
	} else if c.excess == 0 {
		c.step.Narrow = false
	}
}

// runWide returns the highest width that cannot use up the rest of the quota before the
// next sample, and a wait short enough that the excess cannot pass its maximum.
func (c *chooser) runWide() (int, time.Duration) {
	least := c.cycle / samplesPerCycle
	width := c.Widest()
	// Halving, rather than stepping down by one, keeps the number of changes small.
	for left := c.cycleQuota() + c.Burst - c.excess; width >= 4 && time.Duration(width)*least > left; {
		width /= 2
	}
	width = c.Bound(width)
	untilMaxExcess := scale(c.maxExcess()-c.excess, 1/max(float64(width)+c.others-c.Available(), epsilon))
	return width, min(max(untilMaxExcess, least), c.cycle)
}

// cycleQuota returns the CPU time that the process may use in one cycle.
func (c *chooser) cycleQuota() time.Duration { return scale(c.cycle, c.Available()) }

// maxExcess returns the excess at which the controller goes narrow.
func (c *chooser) maxExcess() time.Duration {
	return scale(c.cycleQuota(), maxExcessShare) + c.Burst
}

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }

// rate returns CPU time over a span, in CPUs.
func rate(cpu, span time.Duration) float64 { return float64(cpu) / float64(max(span, 1)) }
