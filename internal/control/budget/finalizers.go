package budget

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/goruntime"
)

const (
	// Finalizers count as running until this many collections have started none. They
	// start some time after their collection, so one is not enough.
	quietCycles = 2
	// The budget pauses for this long after the last sign of finalizers.
	pause = 30 * time.Second
	// A busy program can open about this many files before a tick has had its turn and a
	// collection has closed them, so the default budget needs room for them.
	spareDescriptors = 8000
)

const (
	finalizersNote  = "paused, because garbage collections may also close files or free C memory"
	descriptorsNote = "not in use, because garbage collections may also close files, and too few more can be opened; " +
		"raise the limit on open files"
)

// finalizers looks for signs that collections free more than Go's heap. Fewer collections
// would then leave more files open, or more C memory in use, by a factor that no budget
// of bytes can bound.
type finalizers struct {
	hasStarted bool
	last       goruntime.Heap // after the last collection that was seen
	ranAt      uint64         // the cycle in which one last ran
	// native is the C memory that is not garbage: it has outlasted a collection at Go's
	// default GOGC while no finalizers were running.
	native      int64
	wasRaised   bool
	pausedUntil time.Duration
}

// check returns how much C memory may be waiting for a collection, and a note if the
// budget must give way altogether.
func (f *finalizers) check(s *control.Sample, budget int64, isRaised bool) (nativeGarbage int64, note string) {
	h, use := s.Heap, s.Use
	if !f.hasStarted {
		*f = finalizers{hasStarted: true, last: h, native: use.Native}
	}
	f.wasRaised = f.wasRaised || isRaised
	collected, ranMany := h.Cycles > f.last.Cycles, h.RanManyFinalizers(f.last)
	// Where Go does not count them, any collection may have run some.
	if h.Finalizers > f.last.Finalizers || h.Finalizers < 0 && f.wasRaised {
		f.ranAt = h.Cycles
	}
	areRunning := f.ranAt > 0 && h.Cycles <= f.ranAt+quietCycles
	if collected {
		f.last = h
	}
	if use.Native < f.native || collected && !areRunning && !isRaised {
		f.native = use.Native
	}

	nativeGarbage = use.Native - f.native
	if ranMany || nativeGarbage > budget/2 && (isRaised || areRunning) {
		f.pausedUntil = s.Now + pause
	}
	spare := use.MaxDescriptors - use.Descriptors
	switch {
	case use.MaxDescriptors > 0 && (spare < use.Descriptors || spare < spareDescriptors && s.Plan.Settings.HeapBudget.Default):
		return nativeGarbage, descriptorsNote
	case s.Now < f.pausedUntil:
		return nativeGarbage, finalizersNote
	}
	return nativeGarbage, ""
}
