package doctor

import (
	"fmt"
	"math"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/gobinary"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

const (
	// A heap that may grow by less than one part in squeezedParts is collected almost nonstop.
	// The library warns at the same point.
	squeezedParts = 10
	// A fix leaves the heap at least one part in roomParts to grow into.
	roomParts = 4
	// What is allocated during a collection counts as live, so a steady heap still moves by
	// up to one part in jitterParts.
	jitterParts = 4
)

func describeCollector(s *inspect.Sample) *Collector {
	if s == nil || s.Collector == nil {
		return nil
	}
	before, after := s.Collector.Before, s.Collector.After
	c := &Collector{LiveBytes: int64(after.Live), CyclesPerSecond: float64(after.Cycles-before.Cycles) / s.Seconds}
	// Go times the collector by the clock, so its figure includes throttling and other
	// waiting for a CPU. The whole must include those too.
	whole := s.Cores
	if s.Waiting != nil {
		whole += *s.Waiting
	}
	if s.Cores > 0 {
		c.CPUShare = min(max((after.CPU-before.CPU).Seconds()/(whole*s.Seconds), 0), 1)
	}
	return c
}

// isFull reports whether the last collection left next to no room below its goal. A heap
// that is past GOMEMLIMIT has the previous live heap for a goal, which is no room.
func (t *target) isFull(c gobinary.Collector) bool {
	return min(c.Goal, uint64(t.softLimit())) <= c.Live+c.Live/squeezedParts
}

// isSqueezed reports whether GOMEMLIMIT leaves the heap next to no room for garbage.
func (t *target) isSqueezed() bool {
	if t.Collector == nil || t.softLimit() == 0 {
		return false
	}
	c := t.snapshot.Sample.Collector.After
	isNearLimit := max(int64(c.Live), t.snapshot.Anonymous) >= t.softLimit()/2
	return isNearLimit && t.isFull(c) && c.GoalOfGOGC > c.Live+c.Live/squeezedParts
}

// isThrashing leaves out a heap that is growing, which also has no garbage at its goal.
func (t *target) isThrashing() bool {
	if !t.isSqueezed() {
		return false
	}
	before, after := t.snapshot.Sample.Collector.Before, t.snapshot.Sample.Collector.After
	isSteady := after.Live <= before.Live+before.Live/jitterParts
	return t.isFull(before) && isSteady && (after.Cycles-before.Cycles >= 2 || before.IsRunning && after.IsRunning)
}

func gcThrashing(t *target) *Finding {
	if !t.isThrashing() {
		return nil
	}
	c := t.Collector
	seen := fmt.Sprintf("it ran %s times a second, and took %.0f%% of the process's CPU time", quantity.FormatNumber(math.Round(10*c.CyclesPerSecond)/10), 100*c.CPUShare)
	if c.CyclesPerSecond == 0 {
		seen = "one collection lasted for the whole sample"
	}
	return finding("gc-thrashing", Warning, t.memoryChange(),
		"the garbage collector runs again and again, because %s of the heap is in use and GOMEMLIMIT is %s", quantity.FormatBytes(c.LiveBytes), t.GOMEMLIMIT).
		because(", so it frees next to nothing: %s", seen).
		worth(Worth{CPUs: c.CPUShare * t.Sample.Cores, Certainty: Counted})
}
