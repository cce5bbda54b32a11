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
	// GOGC then rises until garbage collection costs targetGCShare of the process's CPU
	// time. A still larger heap saves little and has a cost of its own: sweeping takes
	// longer, and while that runs on the only P, Go hardly polls the network.
	targetGCShare = 0.035
	// The allocation rate is measured over at least minSpan, and averaged over about
	// rateMemory.
	minSpan, rateMemory = 50 * time.Millisecond, 3 * time.Second
	// Each collection leaves this share of the gap to a higher cost.
	costInertia = 0.8
)

// cost estimates what garbage collection would cost at Go's default GOGC.
type cost struct {
	last    goruntime.Heap
	lastAt  time.Duration
	lastCPU time.Duration

	peakRate float64 // bytes allocated a second
	// Exponentially decaying sums. Only their ratio is used, which does not depend on the
	// load.
	allocated, processCPU float64
	perCycle              float64 // CPU seconds
}

func (c *cost) update(s *control.Sample) {
	span, h := s.Now-c.lastAt, s.Heap
	if c.lastAt > 0 && span < minSpan {
		return
	}
	if c.lastAt > 0 {
		bytes, kept := float64(h.Allocated-c.last.Allocated), math.Exp(-float64(span)/float64(rateMemory))
		c.peakRate = max(bytes/span.Seconds(), c.peakRate*kept)
		c.allocated, c.processCPU = c.allocated*kept+bytes, c.processCPU*kept+(s.CPU.Own-c.lastCPU).Seconds()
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
	c.last, c.lastAt, c.lastCPU = h, s.Now, s.CPU.Own
}

// usefulGOGC returns the GOGC above which little more is saved, or 0 if there is nothing
// to save.
func (c *cost) usefulGOGC(h goruntime.Heap, isRaised bool) float64 {
	perByte := c.perCycle / float64(max(h.GoalAt(goruntime.DefaultGOGC)-h.Live, 1))
	if cpus := perByte * c.peakRate; cpus < minGCCPUs/2 || cpus < minGCCPUs && !isRaised {
		return 0
	}
	// If the process's CPU time cannot be read, only the budget bounds GOGC.
	share := min(perByte*c.allocated/max(c.processCPU, 1e-9), 1)
	return goruntime.DefaultGOGC * share / targetGCShare
}
