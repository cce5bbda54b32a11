// Package heap is the controller of the heap budget: it chooses GOGC from samples of the
// garbage collector. It does no I/O and reads no clock.
//
// A garbage collection costs about the same however much garbage it finds, so a heap
// that may grow twice as far between them halves their CPU cost. The controller
// estimates what garbage collection would cost at Go's default GOGC, and raises GOGC
// until that cost is small or the heap has reached its budget.
package heap

import (
	"math"
	"time"
)

// Default is Go's own GOGC.
const Default = 100

const (
	// GOGC is raised only if garbage collection would cost at least minGCCPUs CPUs at Go's
	// default.
	minGCCPUs = 0.01
	// GOGC then rises until garbage collection costs targetGCShare of the process's CPU
	// time. A still larger heap saves little and has a cost of its own: sweeping takes
	// longer, and while that runs on the only P, Go hardly polls the network.
	targetGCShare = 0.035
	// The allocation rate is averaged over about this long.
	rateMemory = 3 * time.Second
	// GOGC is set to this share of the most that the budget allows, and is raised again
	// only when it is well below that. Small changes in the live heap then leave it alone.
	hysteresis = 0.9
	// fastestGrowth is how fast a program can fill new memory, in bytes a second. The next
	// sample comes before half of the free memory could be filled at that rate.
	fastestGrowth    = 2 << 30
	minWait, maxWait = 10 * time.Millisecond, time.Second
	// minHeapGoal is the lowest heap goal that Go uses at its default GOGC.
	minHeapGoal = 4 << 20
)

// Limits are the bounds on the heap. Sizes are in bytes.
type Limits struct {
	Budget     int64 // the heap budget, as long as nothing else needs the memory
	Memory     int64 // the memory limit
	GOMEMLIMIT int64
}

// Sample is the garbage collector's state. Sizes are in bytes.
type Sample struct {
	At         time.Duration
	Live       int64 // the live heap: what the last garbage collection found in use
	Roots      int64 // stacks and globals, which count towards the heap goal
	Mapped     int64 // all the memory that the runtime holds
	Free       int64 // what could still be used before a limit is reached
	Allocated  uint64
	Cycles     uint64
	CPU        time.Duration // spent on those cycles
	ProcessCPU time.Duration
}

// Step is what to do until the next sample.
type Step struct {
	GOGC int // 0 leaves it at Go's default
	// Release says to return unused memory to the kernel now. Left to itself, the runtime
	// would take minutes.
	Release bool
	Wait    time.Duration
}

// Controller holds the state that is kept between samples. The zero value is ready to
// use.
type Controller struct {
	last     Sample
	peakRate float64 // bytes allocated a second
	// Exponentially decaying sums. Only their ratio is used, which does not depend on the
	// load.
	allocated, processCPU float64
	cycleCost             float64 // CPU seconds for one garbage collection
	gogc                  int
	grownTo               float64 // how large a raised GOGC may have let the heap grow since memory was last released
}

// Next takes a sample and returns the step that follows from it. The zero Limits allow
// no budget, so GOGC goes back to Go's default.
func (c *Controller) Next(l Limits, s Sample) Step {
	c.updateAverages(s)
	live := float64(s.Live)
	growth := max(live+float64(s.Roots), 1) // how far the heap grows for each 100 of GOGC
	goal := func(gogc int) float64 {
		factor := float64(max(gogc, Default)) / Default
		return max(live+growth*factor, minHeapGoal*factor)
	}

	if c.gogc > 0 {
		// If the live heap has just grown, the heap goal has grown with it, perhaps past the
		// budget.
		c.grownTo = max(c.grownTo, min(goal(c.gogc), float64(s.Mapped)))
	}

	// The budget shrinks in proportion to how much of the memory limit other processes
	// have taken.
	available := float64(s.Mapped + min(s.Free, l.Memory-s.Mapped))
	budget := min(float64(l.Budget), hysteresis*float64(min(l.GOMEMLIMIT, l.Memory))) * available / float64(max(l.Memory, 1))
	maxGOGC := Default * min((budget-live)/growth, budget/minHeapGoal)

	var usefulGOGC float64
	perByte := c.cycleCost / (goal(Default) - live) // CPU seconds, at Go's default
	if cpus := perByte * c.peakRate; cpus >= minGCCPUs || c.gogc > 0 && cpus >= minGCCPUs/2 {
		usefulGOGC = Default * min(perByte*c.allocated/max(c.processCPU, 1e-9), 1) / targetGCShare
	}
	// Lower GOGC at once if it exceeds the budget. If it is merely higher than is useful,
	// lower it only once it is twice that.
	current := float64(c.gogc)
	if next := min(hysteresis*maxGOGC, usefulGOGC); current > maxGOGC || current > 2*usefulGOGC || current < hysteresis*hysteresis*next {
		c.gogc = distinctive(next)
	}

	step := Step{GOGC: c.gogc, Wait: maxWait}
	if c.gogc > 0 {
		untilFull := time.Duration((available - float64(s.Mapped)) / 2 / fastestGrowth * float64(time.Second))
		step.Wait = min(max(untilFull, minWait), maxWait)
	}
	// Release memory only if it was a raised GOGC that let the heap grow, not the
	// program's own needs.
	if kept := goal(c.gogc); kept < 0.7*c.grownTo && (c.gogc == 0 || budget < 0.7*c.grownTo) {
		step.Release, c.grownTo = true, 0
	} else if c.gogc == 0 {
		c.grownTo = 0
	}
	return step
}

// NeedsFree reports whether Free must be filled in for this sample. It is costly to
// read, and makes no difference to an idle process at Go's default GOGC.
func (c *Controller) NeedsFree(s Sample) bool { return c.gogc > 0 || s.Allocated != c.last.Allocated }

func (c *Controller) updateAverages(s Sample) {
	if span := s.At - c.last.At; span >= minWait {
		if c.last.At > 0 {
			bytes, kept := float64(s.Allocated-c.last.Allocated), math.Exp(-float64(span)/float64(rateMemory))
			c.peakRate = max(bytes/span.Seconds(), c.peakRate*kept)
			cpu := (s.ProcessCPU - c.last.ProcessCPU).Seconds()
			c.allocated, c.processCPU = c.allocated*kept+bytes, c.processCPU*kept+cpu
		}
		if cycles := s.Cycles - c.last.Cycles; cycles > 0 {
			// The runtime's figure includes any time for which a cycle was throttled or
			// delayed, so it can only be too high. A lower cost is therefore accepted at once,
			// and a higher one only gradually.
			cost := max(s.CPU-c.last.CPU, 0).Seconds() / float64(cycles)
			if c.cycleCost == 0 || cost < c.cycleCost {
				c.cycleCost = cost
			}
			c.cycleCost += (1 - math.Pow(0.8, float64(cycles))) * (min(cost, 2*c.cycleCost) - c.cycleCost)
		}
		c.last = s
	}
}

// distinctive rounds a GOGC down to a number that is not a multiple of 5. People choose
// round numbers, so this lets fitprocs tell its own values from the program's. It
// returns 0 if the result would not be above Go's default.
func distinctive(gogc float64) int {
	n := int(min(gogc, 1e6))
	if n%5 == 0 {
		n--
	}
	if n <= Default {
		return 0
	}
	return n
}
