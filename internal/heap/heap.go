// Package heap chooses GOGC from samples of the garbage collector. It does no
// I/O and reads no clock.
//
// A collection costs about the same however much garbage it finds, so a heap
// that may grow twice as far costs half the CPU. The controller works out what
// collections would cost at Go's default, and raises GOGC until that cost is
// small or the heap has reached its budget.
package heap

import (
	"math"
	"time"
)

// Default is Go's own GOGC.
const Default = 100

const (
	// worthSaving is the CPUs that collections must cost, at Go's default, for GOGC to be raised.
	worthSaving = 0.01
	// It then rises until they cost smallShare of the process's CPU. A still larger
	// heap saves little, and is not free: the sweep after each collection grows with
	// it, and while that runs on the only P, Go hardly polls the network.
	smallShare = 0.035
	// Rates fade over this time.
	rateMemory = 3 * time.Second
	// GOGC is set this far below what fits, and raised only if it is well below that,
	// so that a live heap that wobbles does not move it.
	slack = 0.9
	// fastestGrowth is how quickly fresh memory can be filled, in bytes a second.
	// The next sample comes before that could fill half of what is free.
	fastestGrowth    = 2 << 30
	minWait, maxWait = 10 * time.Millisecond, time.Second
	// leastHeap is the heap goal that Go never goes below, at its default.
	leastHeap = 4 << 20
)

// Limits are what the heap must fit. Sizes are in bytes.
type Limits struct {
	Budget     int64 // for the heap, while nothing else needs the memory
	Memory     int64 // the memory limit
	GOMEMLIMIT int64
}

// Sample is the collector's state. Sizes are in bytes.
type Sample struct {
	At         time.Duration
	Live       int64 // what the last collection found in use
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
	// Release says to hand unused memory back to the kernel now. The runtime
	// would take minutes.
	Release bool
	Wait    time.Duration
}

// Controller is the state between samples. The zero value is ready.
type Controller struct {
	last     Sample
	peakRate float64 // bytes allocated a second
	// Fading sums, of which the ratio does not depend on the load.
	allocated, processCPU float64
	cycleCost             float64 // CPU seconds
	gogc                  int
	grownTo               float64 // how large the heap may have grown through us since memory was last released
}

// Next takes a sample and returns the step that follows from it. The zero Limits
// allow nothing, and so undo what has been done.
func (c *Controller) Next(l Limits, s Sample) Step {
	c.learn(s)
	live := float64(s.Live)
	growth := max(live+float64(s.Roots), 1) // for each 100 of GOGC
	goal := func(gogc int) float64 {
		factor := float64(max(gogc, Default)) / Default
		return max(live+growth*factor, leastHeap*factor)
	}

	if c.gogc > 0 {
		// A live heap that has just grown has taken the goal up with it.
		c.grownTo = max(c.grownTo, min(goal(c.gogc), float64(s.Mapped)))
	}

	// The budget is a share of the limit, so it shrinks with what others leave of that.
	available := float64(s.Mapped + min(s.Free, l.Memory-s.Mapped))
	budget := min(float64(l.Budget), slack*float64(min(l.GOMEMLIMIT, l.Memory))) * available / float64(max(l.Memory, 1))
	fits := Default * min((budget-live)/growth, budget/leastHeap)

	var useful float64
	perByte := c.cycleCost / (goal(Default) - live) // CPU seconds, at Go's default
	if cpus := perByte * c.peakRate; cpus >= worthSaving || c.gogc > 0 && cpus >= worthSaving/2 {
		useful = Default * min(perByte*c.allocated/max(c.processCPU, 1e-9), 1) / smallShare
	}
	// Only the budget is a hard bound. What is merely more than useful comes down at leisure.
	now := float64(c.gogc)
	if next := min(slack*fits, useful); now > fits || now > 2*useful || now < slack*slack*next {
		c.gogc = distinctive(next)
	}

	step := Step{GOGC: c.gogc, Wait: maxWait}
	if c.gogc > 0 {
		untilFull := time.Duration((available - float64(s.Mapped)) / 2 / fastestGrowth * float64(time.Second))
		step.Wait = min(max(untilFull, minWait), maxWait)
	}
	// Memory that the program itself has come to need is not ours to release.
	if kept := goal(c.gogc); kept < 0.7*c.grownTo && (c.gogc == 0 || budget < 0.7*c.grownTo) {
		step.Release, c.grownTo = true, 0
	} else if c.gogc == 0 {
		c.grownTo = 0
	}
	return step
}

// NeedsFree reports whether Free can matter in a sample. It is dear to read, and
// does not matter to an idle process at Go's default.
func (c *Controller) NeedsFree(s Sample) bool { return c.gogc > 0 || s.Allocated != c.last.Allocated }

func (c *Controller) learn(s Sample) {
	if span := s.At - c.last.At; span >= minWait {
		if c.last.At > 0 {
			bytes, kept := float64(s.Allocated-c.last.Allocated), math.Exp(-float64(span)/float64(rateMemory))
			c.peakRate = max(bytes/span.Seconds(), c.peakRate*kept)
			cpu := (s.ProcessCPU - c.last.ProcessCPU).Seconds()
			c.allocated, c.processCPU = c.allocated*kept+bytes, c.processCPU*kept+cpu
		}
		if cycles := s.Cycles - c.last.Cycles; cycles > 0 {
			// The runtime's figure includes any time for which a cycle was held up, so
			// a cheaper one is believed at once, and dearer ones only as they go on.
			cost := max(s.CPU-c.last.CPU, 0).Seconds() / float64(cycles)
			if c.cycleCost == 0 || cost < c.cycleCost {
				c.cycleCost = cost
			}
			c.cycleCost += (1 - math.Pow(0.8, float64(cycles))) * (min(cost, 2*c.cycleCost) - c.cycleCost)
		}
		c.last = s
	}
}

// distinctive rounds a GOGC down to one that no person would choose, so that
// ours can be told from the program's. It returns 0 for no more than the default.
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
