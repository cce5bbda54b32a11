// Package adaptive chooses GOMAXPROCS from samples of CPU use. It does no I/O
// and reads no clock: equal samples give equal steps.
//
// More Ps finish a burst sooner, but the same work then takes more CPU, and a
// process that outruns its quota is frozen for the rest of the period. So the
// controller runs wide while the work, at what it costs when wide, fits the quota.
// Otherwise it paces: it runs as many Ps as the quota feeds without a break.
//
// Two quantities decide. The price is how much more CPU the work takes when wide
// (price.go). The excess is how far demand, at that cost, has run ahead of the
// quota: a full excess starts pacing, and an empty one ends it. A heavy overload
// fills it within a period and a slight one in many, and the same goes for relief.
package adaptive

import (
	"math"
	"time"
)

// Params are the limits to steer within.
type Params struct {
	Quota         float64 // in CPUs
	Reserve       float64 // of Quota, counted as spent by others
	Period, Burst time.Duration
	Min, Max      int // Max is the lesser of the usable CPUs and the user's maximum
}

// Widest returns the largest width that the controller uses: one that leaves
// some of a period's quota after the shortest wait between samples.
func (p Params) Widest() int { return p.bound(max(int(0.8*samplesPerCycle*p.usable()+epsilon), 2)) }

// Narrowest returns the width under full load when nothing else shares the quota.
func (p Params) Narrowest() int { return p.bound(int(p.usable() + epsilon)) }

// usable is the quota less the reserve.
func (p Params) usable() float64 { return max(p.Quota-p.Reserve, 0.01) }

func (p Params) bound(width int) int { return max(min(width, p.Max), p.Min, 1) }

const epsilon = 1e-6

// Sample holds running totals.
type Sample struct {
	At        time.Duration // on a monotonic clock
	Own       time.Duration // CPU time of this process
	Group     time.Duration // of all that share the quota; Own if that is not known
	Work      uint64        // objects allocated, which stand for work done
	Throttled time.Duration // summed over CPUs; stays zero if that is not known
	Changing  time.Duration // time spent changing the width
}

// Step is what to do until the next sample.
type Step struct {
	Width int
	Wait  time.Duration
	Paced bool
}

// The model.
const (
	// fit is the share of the quota within which the work must come, at its price,
	// for pacing to end. Load comes unevenly, so above this many periods run out.
	fit = 0.9
	// tolerance is the share of a cycle's quota that makes the excess full. The
	// longest freeze that an overload begins with is about this share of a period.
	tolerance = 0.6
)

// How often the controller looks and acts.
const (
	// A cycle is the period, or as many periods as last this long.
	minCycle        = 100 * time.Millisecond
	samplesPerCycle = 10
	// Averages of use cover about this many cycles.
	recentCycles = 5
	// MinWait is about one kernel tick, below which usage counters do not move.
	MinWait = 4 * time.Millisecond
	// IdleWait is the longest time between samples. Merely waking an idle Go
	// process can cost 0.4 ms of CPU.
	IdleWait = time.Second
	// Below lightUse of the quota one sample a cycle is enough, and below idleUse
	// of one CPU they thin out to IdleWait.
	lightUse, idleUse = 0.1, 0.02
	// ChangeGap is the least time from one widening to the next. Narrowing never waits.
	ChangeGap = 50 * time.Millisecond
)

// Controller is the state between samples.
type Controller struct {
	Params
	cycle time.Duration
	step  Step
	last  Sample

	price  price
	excess time.Duration
	pacer  pacer

	// CPUs lately used by this process, by one of its Ps, and by others beyond the reserve.
	own, perP, others float64
	changeCost        time.Duration // lately, for each change

	busyAt, widenFrom time.Duration
	started           bool
}

// New returns a controller at its widest.
func New(p Params) *Controller {
	if p.Period <= 0 {
		p.Period = minCycle
	}
	c := &Controller{Params: p, cycle: (minCycle + p.Period - 1) / p.Period * p.Period}
	c.own = p.usable() // alert until shown to be idle
	c.step = Step{Width: p.Widest(), Wait: c.cycle / samplesPerCycle}
	return c
}

// use is what happened between two samples.
type use struct {
	span, own, others time.Duration
	work              uint64
	throttled         time.Duration
}

// Next takes a sample and returns the step that follows from it.
func (c *Controller) Next(s Sample) Step {
	if !c.started {
		c.started, c.last, c.busyAt = true, s, s.At
	}
	if s.At <= c.last.At {
		return c.step
	}
	u := c.record(s)
	c.weigh(u, s.At)

	var width int
	var wait time.Duration
	if c.step.Paced {
		width, wait = c.pace(u, s.At)
	} else {
		width, wait = c.runWide()
	}
	if c.own < lightUse*c.usable() && !c.step.Paced || s.At-c.busyAt > c.cycle*samplesPerCycle {
		wait = max(s.At-c.busyAt, c.cycle)
	}
	if width > c.step.Width && s.At < c.widenFrom {
		// Nothing is queued: the next sample decides afresh.
		width, wait = c.step.Width, min(wait, c.widenFrom-s.At)
	} else if width > c.step.Width {
		c.widenFrom = s.At + ChangeGap
	}
	c.step.Width, c.step.Wait = width, min(max(wait, MinWait), IdleWait)
	return c.step
}

// record brings the averages up to date. Counters that run backwards count as
// standing still.
func (c *Controller) record(s Sample) use {
	last := c.last
	u := use{span: s.At - last.At, own: max(s.Own-last.Own, 0), work: max(s.Work, last.Work) - last.Work, throttled: max(s.Throttled-last.Throttled, 0)}
	// The two clocks tick at different moments, so this can be a little below zero.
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
		c.changeCost -= scale(c.changeCost, weight/20) // so that a slow spell is forgotten
	}
	c.price.learn(u, s.At, !c.step.Paced)
	c.last = s
	return u
}

// weigh adds to the excess what the work cost, or would have cost, when wide.
func (c *Controller) weigh(u use, now time.Duration) {
	cost, allowed := u.own, c.usable()
	if c.step.Paced {
		cost, allowed = scale(cost, c.price.ratio(now)), fit*allowed
	}
	// Time spent frozen is demand too. It also shows a spender that Group leaves out.
	demand := cost + u.others + u.throttled
	// Where that is not known, a late sample still shows that the process could not run.
	supply := scale(min(u.span, c.step.Wait+MinWait), allowed)
	c.excess = min(max(c.excess+demand-supply, 0), c.full())

	if c.excess == c.full() && !c.step.Paced {
		c.step.Paced, c.pacer = true, pacer{from: now, cycleEnd: now + c.cycle}
	} else if c.excess == 0 {
		c.step.Paced = false
	}
}

// runWide returns the widest width that cannot spend the rest of the quota before
// the next sample, and a wait in which the excess cannot overflow.
func (c *Controller) runWide() (int, time.Duration) {
	least := c.cycle / samplesPerCycle
	width := c.Widest()
	// Halving keeps changes few.
	for left := c.budget() + c.Burst - c.excess; width >= 4 && time.Duration(width)*least > left; {
		width /= 2
	}
	width = c.bound(width)
	untilFull := scale(c.full()-c.excess, 1/max(float64(width)+c.others-c.usable(), epsilon))
	return width, min(max(untilFull, least), c.cycle)
}

// budget is the quota of one cycle.
func (c *Controller) budget() time.Duration { return scale(c.cycle, c.usable()) }

func (c *Controller) full() time.Duration { return scale(c.budget(), tolerance) + c.Burst }

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }

// rate returns CPU time over a span, in CPUs.
func rate(cpu, span time.Duration) float64 { return float64(cpu) / float64(max(span, 1)) }
