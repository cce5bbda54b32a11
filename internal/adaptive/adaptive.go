// Package adaptive chooses GOMAXPROCS from samples of CPU use. It does no I/O
// and reads no clock: equal samples give equal steps.
//
// While demand fits the quota, more Ps only finish the same work sooner, so the
// controller runs wide. Once demand outlasts the quota, more Ps only spend it
// sooner and leave the process frozen for the rest of each period, so the
// controller paces: it runs as many Ps as the quota feeds without a break.
// It stops pacing when those Ps fall idle, which it can see without probing.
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

// WidthFactor times the quota, rounded up first, is the widest. Twice halves
// the time that a burst takes; more would let one collection, which uses every
// idle P, spend most of a period's quota between two samples.
const WidthFactor = 2

// Widest returns the largest width that the controller uses.
func (p Params) Widest() int { return p.bound(WidthFactor * p.ceiling()) }

// Narrowest returns the width under full load when nothing else shares the quota.
func (p Params) Narrowest() int { return p.bound(int(p.Quota - p.Reserve + epsilon)) }

// ceiling is the least width that can spend the whole quota.
func (p Params) ceiling() int { return max(int(math.Ceil(p.Quota-p.Reserve-epsilon)), 1) }

func (p Params) bound(width int) int { return max(min(width, p.Max), p.Min, 1) }

const epsilon = 1e-6

// Sample holds running totals.
type Sample struct {
	At        time.Duration // on a monotonic clock
	Own       time.Duration // CPU time of this process
	Group     time.Duration // of all that share the quota; Own if that is not known
	Throttled int64         // periods; stays zero if that is not known
	Changing  time.Duration // time spent changing the width
}

// Step is what to do until the next sample.
type Step struct {
	Width int
	Wait  time.Duration
	Paced bool
}

// Bounds on how often the controller acts.
const (
	// MinWait is about one kernel tick, below which usage counters do not move.
	MinWait = 4 * time.Millisecond
	// IdleWait is the longest time between samples. Merely waking an idle Go
	// process can cost 0.4 ms of CPU.
	IdleWait = time.Second
	// ChangeGap is the least average time between changes, and ChangeBurst how
	// many may come sooner than that.
	ChangeGap   = 40 * time.Millisecond
	ChangeBurst = 4
	// minCycle keeps a very short period from demanding more changes than that.
	minCycle = 100 * time.Millisecond
	// After a change the controller rests this many times as long as the change
	// took, up to maxRest.
	restFactor = 4
	maxRest    = time.Second
)

// Controller is the state between samples.
type Controller struct {
	Params
	cycle   time.Duration // a whole number of periods
	history history
	raw     Sample // the last sample as it came
	step    Step
	busyAt  time.Duration // when the process was last not idle

	pacedAt time.Duration // when pacing last ended; 0 for never

	wide  wideState
	paced pacedState
	// patience multiplies the idle time that ends pacing. It grows while
	// widening keeps proving wrong.
	patience float64
	// reluctance multiplies the overload that starts pacing. It grows while
	// overloads keep passing by themselves.
	reluctance float64

	changeCost  time.Duration // smoothed
	restUntil   time.Duration
	rateBacklog time.Duration // the time by which past changes are paid off
}

// New returns a controller at its widest.
func New(p Params) *Controller {
	if p.Period <= 0 {
		p.Period = minCycle
	}
	return &Controller{
		Params:     p,
		cycle:      (minCycle + p.Period - 1) / p.Period * p.Period,
		step:       Step{Width: p.Widest()},
		patience:   1,
		reluctance: 1,
	}
}

// interval is what happened between two samples.
type interval struct {
	use
	now time.Duration
	// late means that the process could not run for part of the span, so a low
	// use is no sign of low demand.
	late bool
}

// Next takes a sample and returns the step that follows from it.
func (c *Controller) Next(s Sample) Step {
	if c.history.n == 0 {
		c.raw, c.busyAt, c.wide = s, s.At, wideState{since: s.At}
		c.history.add(Sample{At: s.At})
		c.step.Wait = c.cycle / 10
		return c.step
	}
	if s.At <= c.raw.At {
		return c.step
	}
	in := c.record(s)

	if c.step.Paced {
		c.watchPaced(in)
	} else {
		c.watchWide(in)
	}
	width, wait := c.Widest(), c.wideWait(in.now)
	if c.step.Paced {
		width, wait = c.pace(in.now)
	}
	if width != c.step.Width {
		if allowed := max(c.restUntil, c.rateBacklog-(ChangeBurst-1)*ChangeGap); in.now < allowed {
			// Nothing is queued: the next sample decides afresh.
			wait = min(wait, allowed-in.now)
		} else {
			c.step.Width, c.rateBacklog = width, max(c.rateBacklog, in.now)+ChangeGap
		}
	}
	c.step.Wait = max(wait, MinWait)
	return c.step
}

// record adds a sample to the history. Counters that run backwards count as
// standing still.
func (c *Controller) record(s Sample) interval {
	in := interval{use: between(c.raw, s), now: s.At}
	in.own, in.group, in.throttled = max(in.own, 0), max(in.group, 0), max(in.throttled, 0)
	if c.Reserve > 0 {
		in.group = max(in.group, in.own+scale(in.span, c.Reserve))
	}
	in.late = in.span > c.step.Wait+MinWait
	if in.ownRate() > idleUse {
		c.busyAt = in.now
	}

	if cost := s.Changing - c.raw.Changing; cost > 0 {
		c.restUntil = c.raw.At + cost + min(restFactor*cost, maxRest)
		c.changeCost += (min(cost, c.cycle/2) - c.changeCost) / 8
	} else {
		c.changeCost -= scale(c.changeCost, min(rate(in.span, forgetCost), 1))
	}

	c.raw = s
	totals := c.history.back(0)
	c.history.add(Sample{At: s.At, Own: totals.Own + in.own, Group: totals.Group + in.group, Throttled: totals.Throttled + in.throttled})
	return in
}

// forgetCost is how slowly the memory of slow changes fades.
const forgetCost = 10 * time.Second

// budget is the quota of one cycle.
func (c *Controller) budget() time.Duration { return scale(c.cycle, c.Quota) }
