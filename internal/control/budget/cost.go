package budget

import (
	"math"
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/goruntime"
)

const (
	// GOGC is raised only if garbage collection would cost at least minGCCPUs CPUs at Go's
	// default, and goes back at half of that.
	minGCCPUs = 0.01
	// GOGC then rises as far as the budget allows, or until collections cost only
	// negligibleGCCPUs. That matters under a large limit, whose budget would buy nothing.
	negligibleGCCPUs = 0.001
	// The heap that this takes is chosen again once it is out by either of these factors.
	usefulRise, usefulFall = 1.25, 0.5
	// The allocation rate is measured over at least minSpan, and a peak is remembered for
	// about rateMemory.
	minSpan, rateMemory = 50 * time.Millisecond, 3 * time.Second
	// Each collection leaves this share of the gap to a higher cost.
	costInertia = 0.8
	// A collection takes this share of GOMAXPROCS while it runs.
	collectorShare = 0.25
)

// cost estimates what garbage collection would cost at Go's default GOGC.
type cost struct {
	last   goruntime.Heap
	lastAt time.Duration

	peakRate float64 // bytes allocated a second
	perCycle float64 // CPU seconds
	useful   float64 // the last answer of usefulGarbage
}

func (c *cost) update(s *control.Sample) {
	span, h := s.Now-c.lastAt, s.Heap
	if c.lastAt > 0 && span < minSpan {
		return
	}
	if c.lastAt > 0 {
		bytes, kept := float64(h.Allocated-c.last.Allocated), math.Exp(-float64(span)/float64(rateMemory))
		c.peakRate = max(bytes/span.Seconds(), c.peakRate*kept)
	}
	if cycles := float64(h.Cycles - c.last.Cycles); cycles > 0 {
		// The runtime's figure includes any time for which a cycle was throttled or
		// delayed, so it can only be too high. A lower cost is therefore accepted at once,
		// and a higher one only gradually.
		measured := max(h.CollectorCPU-c.last.CollectorCPU, 0).Seconds() / cycles
		if c.perCycle == 0 || measured < c.perCycle {
			c.perCycle = measured
		}
		c.perCycle += (1 - math.Pow(costInertia, cycles)) * (min(measured, 2*c.perCycle) - c.perCycle)
	}
	c.last, c.lastAt = h, s.Now
}

// usefulGarbage returns how many bytes of garbage between collections are worth having, or
// 0 if there is nothing to save. The answer follows only large changes of the load.
func (c *cost) usefulGarbage(h goruntime.Heap, isRaised bool) int64 {
	usual := float64(max(h.GoalAt(goruntime.DefaultGOGC)-h.Live, 1))
	cpus := c.perCycle * c.peakRate / usual
	useful := c.perCycle * c.peakRate / negligibleGCCPUs
	switch {
	case cpus < minGCCPUs/2 || cpus < minGCCPUs && !isRaised:
		c.useful = 0
	case useful > c.useful*usefulRise || useful < c.useful*usefulFall:
		c.useful = useful
	}
	return int64(min(c.useful, 1<<61))
}

// floatingGarbage returns about how many bytes are allocated during one collection, if
// nothing holds the program back. Like usefulGarbage, it follows only large changes.
func (c *cost) floatingGarbage(procs int64) float64 {
	perCycleTimesRate := c.useful * negligibleGCCPUs
	return perCycleTimesRate / (collectorShare * float64(max(procs, 1)))
}
