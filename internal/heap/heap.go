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
	// worthSaving is the CPU that collections must cost, at Go's default, for GOGC
	// to be raised. It then goes up until they cost negligible.
	worthSaving = 0.01
	negligible  = worthSaving / 4
	// A program is taken to allocate at its recent peak rate, which fades over this time.
	rateMemory = 3 * time.Second
	// GOGC is set this far below what fits, and raised only if it is that far below
	// again, so that a live heap that wobbles does not move it.
	slack = 0.9
	// fastestGrowth is how quickly fresh memory can be filled, in bytes a second.
	// The next sample comes before that could fill what is free.
	fastestGrowth    = 2 << 30
	minWait, maxWait = 10 * time.Millisecond, time.Second
	// leastHeap is the heap goal that Go never goes below, at its default.
	leastHeap = 4 << 20
)

// Limits are what the heap must fit, in bytes.
type Limits struct {
	Budget     int64 // for the heap, while nothing else needs the memory
	Memory     int64 // the memory limit
	GOMEMLIMIT int64
}

// Sample is the collector's state. Sizes are in bytes.
type Sample struct {
	At        time.Duration
	Live      int64 // what the last collection found in use
	Roots     int64 // stacks and globals, which count towards the heap goal
	Mapped    int64 // all the memory that the runtime holds
	Free      int64 // what the cgroups could still be charged, or math.MaxInt64 if that is not known
	Allocated uint64
	Cycles    uint64
	CPU       time.Duration // spent on those cycles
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
	last      Sample
	rate      float64 // bytes allocated a second
	cycleCost float64 // CPU seconds
	gogc      int
	grownTo   float64 // the highest heap goal allowed since memory was last released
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

	// The budget is a share of the limit, so it shrinks with what others leave of that.
	available := float64(s.Mapped + min(s.Free, l.Memory-s.Mapped))
	budget := min(float64(l.Budget), slack*float64(min(l.GOMEMLIMIT, l.Memory))) * available / float64(max(l.Memory, 1))
	fits := Default * min((budget-live)/growth, budget/leastHeap)

	cost := c.cycleCost * c.rate / (goal(Default) - live)
	useful := Default * cost / negligible
	if cost < worthSaving && (c.gogc == 0 || cost < worthSaving/2) {
		useful = 0
	}
	// Only the budget is a hard bound. What is merely more than useful comes down at leisure.
	now := float64(c.gogc)
	if next := min(slack*fits, useful); now > fits || now > 2*useful || now < slack*next {
		c.gogc = distinctive(next)
	}

	step := Step{GOGC: c.gogc, Wait: maxWait}
	if c.gogc > 0 {
		c.grownTo = max(c.grownTo, goal(c.gogc))
		untilFull := time.Duration((available - float64(s.Mapped)) / fastestGrowth * float64(time.Second))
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
			now := float64(s.Allocated-c.last.Allocated) / span.Seconds()
			c.rate = max(now, c.rate*math.Exp(-float64(span)/float64(rateMemory)))
		}
		if cycles := s.Cycles - c.last.Cycles; cycles > 0 {
			// Each cycle moves the estimate a quarter of the way.
			weight := 1 - math.Pow(0.75, float64(cycles))
			if c.cycleCost == 0 {
				weight = 1
			}
			c.cycleCost += weight * (max(s.CPU-c.last.CPU, 0).Seconds()/float64(cycles) - c.cycleCost)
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
