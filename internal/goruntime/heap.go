package goruntime

import "time"

const (
	// DefaultGOGC is Go's own GOGC.
	DefaultGOGC = 100
	// minHeapGoal is the lowest heap goal at that GOGC. It scales with GOGC.
	minHeapGoal = 4 << 20
)

// Heap is the garbage collector's view of memory. Sizes are in bytes.
type Heap struct {
	// Live is what the last collection found in use, and all that was allocated while it ran.
	Live     int64
	Roots    int64 // stacks and globals
	Goal     int64 // the heap size at which the next collection should end
	Mapped   int64 // all that counts towards GOMEMLIMIT
	Overhead int64 // the part of Mapped that is neither objects nor free for them

	// Running totals.
	Allocated, Objects, Cycles uint64
	// CollectorCPU and ProgramCPU are the runtime's estimates, as of the last collection.
	CollectorCPU, ProgramCPU time.Duration
	// Finalizers counts the program's finalizers and cleanups that collections have
	// started. It is negative on a Go release that does not count them.
	Finalizers int64
}

// GoalAt returns the heap goal that a GOGC of 0 or more gives, were there no GOMEMLIMIT.
func (h Heap) GoalAt(gogc int64) int64 {
	factor := float64(gogc) / DefaultGOGC
	return int64(min(max(float64(h.Live)+float64(h.Live+h.Roots)*factor, minHeapGoal*factor), 1<<62))
}

// GOGCFor returns the highest GOGC whose heap goal is at most goal.
func (h Heap) GOGCFor(goal int64) float64 {
	return DefaultGOGC * min(float64(goal-h.Live)/float64(max(h.Live+h.Roots, 1)), float64(goal)/minHeapGoal)
}

// IsThrashing reports whether GOMEMLIMIT leaves the heap less than a tenth of its size
// to grow into. Each collection then frees next to nothing, and the next follows at once.
func (h Heap) IsThrashing(gomemlimit int64) bool {
	return h.Goal <= h.Live+h.Live/10 && h.Mapped >= gomemlimit-gomemlimit/5
}

// RanManyFinalizers reports whether the collections since an earlier reading have started
// enough finalizers to be freeing something. A few libraries run one in each, only to hear
// of it.
func (h Heap) RanManyFinalizers(earlier Heap) bool {
	const harmless = 3
	return h.Finalizers-earlier.Finalizers > harmless*int64(max(h.Cycles-earlier.Cycles, 1))
}
