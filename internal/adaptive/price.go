package adaptive

import (
	"math"
	"time"
)

const (
	// Each cost covers about the last costMemory of CPU time spent in its state.
	costMemory = time.Second
	// minWork is too few objects to go by, since the runtime counts them a span at a time.
	minWork = 4000
	// A price above maxPrice says that the work has changed, not what width costs.
	maxPrice = 2
	// priceMemory is how long a price is believed without running wide. It then
	// tends to 1, so that width is tried again if the work would fit at that.
	priceMemory = 30 * time.Second
)

// price is how much more CPU the same work takes when wide: through threads that
// spin and wake, collections on idle Ps, and caches. Allocated objects stand for
// the work, so that a change of load is not taken for a change of price.
//
// A program that hardly allocates has a price of 1. If width does cost it more,
// it goes back and forth, with its average use held to the same share of the quota.
type price struct {
	wide, paced cost
	wideAt      time.Duration
}

// cost holds fading sums of CPU seconds and of work.
type cost struct{ cpu, work float64 }

func (p *price) learn(u use, now time.Duration, isWide bool) {
	c := &p.paced
	if isWide {
		c, p.wideAt = &p.wide, now
	}
	kept := math.Exp(-rate(u.own, costMemory))
	c.cpu, c.work = c.cpu*kept+u.own.Seconds(), c.work*kept+float64(u.work)
}

func (p *price) ratio(now time.Duration) float64 {
	if min(p.wide.work, p.paced.work) < minWork || p.paced.cpu == 0 {
		return 1
	}
	measured := min(max(p.wide.cpu/p.wide.work/(p.paced.cpu/p.paced.work), 1), maxPrice)
	return 1 + (measured-1)*math.Exp(-rate(now-p.wideAt, priceMemory))
}
