package adaptive

import "time"

const (
	// aim is the share of the quota that pacing spends. The rest absorbs timer
	// jitter, which would otherwise end in short freezes.
	aim = 0.99
	// Less than this much of a CPU is not worth a change of width.
	sliver = 0.08
	// Others that use this share of what one of our Ps does never rest. Pacing only
	// hands them the quota, so it is suspended for a while.
	restless, suspendFor = 0.8, time.Minute
	// Changes that take longer than this share of a cycle cannot shape it.
	slowChange = 0.1
)

// pacer spends a fractional quota evenly: each cycle runs one extra P until what
// is left just feeds the others. Under full load that repeats with the kernel's
// period, so every period holds the same CPU time wherever the kernel's begin.
type pacer struct {
	from     time.Duration // when pacing began, or will begin again
	cycleEnd time.Duration
	left     time.Duration // of this cycle's quota; none in the first, since the overload has had it
}

// pace returns the width for now, and how long it holds.
func (c *Controller) pace(u use, now time.Duration) (int, time.Duration) {
	p := &c.pacer
	p.left -= u.own + u.others
	if now >= p.cycleEnd {
		late := (now - p.cycleEnd) % c.cycle
		// Counters lag, so a cycle tends to overspend a little. The next one repays that.
		overdue := scale(late, aim*c.usable())
		debt := min(max(-p.left-overdue, 0), 2*MinWait)
		p.cycleEnd, p.left = now-late+c.cycle, scale(c.cycle, aim*c.usable())-overdue-debt
	}
	untilEmpty := max(scale(c.excess, 1/(fit*c.usable())), c.cycle/samplesPerCycle)

	others := max(c.others, 0)
	base := c.bound(int(c.usable() - others + sliver))
	extra := min(base+1, c.Widest())
	unused := c.usable() - others - float64(base)
	if now >= p.from+recentCycles*c.cycle && others > sliver && others >= restless*c.perP && float64(base)+others/c.perP > c.usable() {
		p.from = now + suspendFor
	}
	switch {
	case now < p.from && others > sliver:
		// The quota runs out at any width, and the kernel shares it by thread.
		return extra, untilEmpty
	case unused < sliver:
		return base, untilEmpty
	case c.Period < c.cycle || c.changeCost > scale(c.cycle, slowChange):
		// Changes cannot keep up with the period. Hold one width, and strand no
		// more than the quota's share that does not fit anyway.
		if unused > (1-fit)*c.usable() {
			return extra, untilEmpty
		}
		return base, untilEmpty
	}
	untilEnd := p.cycleEnd - now
	spare := p.left - scale(untilEnd, float64(base)+others)
	isCycleStart := untilEnd > c.cycle-u.span
	if spare >= MinWait && (c.step.Width > base || isCycleStart) {
		return extra, min(spare, untilEnd, untilEmpty)
	}
	return base, min(untilEnd, untilEmpty)
}
