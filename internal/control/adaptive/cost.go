package adaptive

import (
	"math"
	"time"
)

const (
	// The cost in each state is averaged over about this much CPU time spent in that
	// state.
	costMemory = time.Second
	// Below minWork objects the count is too coarse to use, because the runtime counts
	// them a span at a time.
	minWork = 4000
	// A sample counts only if Go's memory has grown by no more than this many bytes.
	negligibleGrowth = 256 << 10
	// A ratio above maxCostRatio means that the work itself has changed, not that running
	// wide costs that much.
	maxCostRatio = 2
	// The measured ratio fades towards 1 over ratioMemory while the controller stays
	// narrow, so that it tries running wide again if the work might now fit.
	ratioMemory = 30 * time.Second
)

// costModel estimates the cost ratio: how many times more CPU the same work takes when
// wide than when narrow. The extra goes to threads that spin and wake, to garbage
// collection on idle Ps, and to cache misses. Work is measured in allocated objects, so
// that a change of load is not mistaken for a change of cost.
//
// A program that hardly allocates gets a ratio of 1. If running wide does cost it more,
// the controller alternates between the states, which keeps its average usage within the
// same share of the limit.
type costModel struct {
	wide, narrow cost
	wideAt       time.Duration
}

// cost holds exponentially decaying sums of CPU seconds and of work.
type cost struct{ cpu, work float64 }

func (p *costModel) update(u usage, now time.Duration, isWide bool) {
	c := &p.narrow
	if isWide {
		c, p.wideAt = &p.wide, now
	}
	kept := math.Exp(-rate(u.own, costMemory))
	c.cpu, c.work = c.cpu*kept+u.own.Seconds(), c.work*kept+float64(u.work)
}

func (p *costModel) ratio(now time.Duration) float64 {
	if min(p.wide.work, p.narrow.work) < minWork || p.narrow.cpu == 0 {
		return 1
	}
	measured := min(max(p.wide.cpu/p.wide.work/(p.narrow.cpu/p.narrow.work), 1), maxCostRatio)
	return 1 + (measured-1)*math.Exp(-rate(now-p.wideAt, ratioMemory))
}
