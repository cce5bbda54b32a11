package adaptive

import "time"

const (
	// narrowTargetShare is the share of the quota that the narrow state aims to use. The
	// rest absorbs timer jitter, which would otherwise cause brief throttling.
	narrowTargetShare = 0.99
	// An amount of CPU below negligibleCPU is not worth a change of GOMAXPROCS.
	negligibleCPU = 0.08
	// Another process under the same CPU limit counts as always busy if it uses
	// busyNeighbourShare of what one of our Ps uses. Staying narrow would only hand it the
	// quota, so the controller runs one more P for busyNeighbourPause.
	busyNeighbourShare, busyNeighbourPause = 0.8, time.Minute
	// If a change of GOMAXPROCS takes more than this share of a cycle, changing it within
	// each cycle cannot work.
	slowChangeShare = 0.1
)

// narrowState is the plan for using a fractional CPU limit in full. Each cycle starts
// with one extra P, and drops it once the quota that is left is just enough for the
// other Ps. With a limit of 1.5, that is 2 Ps for half of the cycle and 1 for the rest.
//
// Under full load the pattern repeats once a period, so each of the kernel's periods
// gets the same CPU time, wherever it begins.
type narrowState struct {
	from     time.Duration // when the narrow state began, or when the pause for a busy neighbour ends
	cycleEnd time.Duration
	left     time.Duration // quota left in this cycle; 0 in the first, where the overload has used it up
}

// runNarrow returns the width for now, and how long to keep it.
func (c *chooser) runNarrow(u usage, now time.Duration) (int, time.Duration) {
	p := &c.narrow
	p.left -= u.own + u.others
	if now >= p.cycleEnd {
		late := (now - p.cycleEnd) % c.cycle
		// The counters lag, so a cycle tends to use a little too much. The next cycle makes
		// up for it.
		overdue := scale(late, narrowTargetShare*c.Available())
		debt := min(max(-p.left-overdue, 0), 2*MinWait)
		p.cycleEnd, p.left = now-late+c.cycle, scale(c.cycle, narrowTargetShare*c.Available())-overdue-debt
	}
	untilNoExcess := max(scale(c.excess, 1/(widenBelowShare*c.Available())), c.cycle/samplesPerCycle)

	others := max(c.others, 0)
	base := c.Bound(int(c.Available() - others + negligibleCPU))
	extra := min(base+1, c.Widest())
	unused := c.Available() - others - float64(base)
	if now >= p.from+recentCycles*c.cycle && others > negligibleCPU && others >= busyNeighbourShare*c.perP && float64(base)+others/c.perP > c.Available() {
		p.from = now + busyNeighbourPause
	}
	switch {
	case now < p.from && others > negligibleCPU:
		// The neighbour makes the quota run out at any width, and the kernel shares it out
		// by thread, so one more P gets this process more of it.
		return extra, untilNoExcess
	case unused < negligibleCPU:
		return base, untilNoExcess
	case c.Period < c.cycle || c.changeCost > scale(c.cycle, slowChangeShare):
		// Changes cannot keep up with the period, so keep to one width. Choose the lower one
		// only if little of the limit then goes unused.
		if unused > (1-widenBelowShare)*c.Available() {
			return extra, untilNoExcess
		}
		return base, untilNoExcess
	}
	untilEnd := p.cycleEnd - now
	spare := p.left - scale(untilEnd, float64(base)+others)
	isCycleStart := untilEnd > c.cycle-u.span
	if spare >= MinWait && (c.step.Width > base || isCycleStart) {
		return extra, min(spare, untilEnd, untilNoExcess)
	}
	return base, min(untilEnd, untilNoExcess)
}
