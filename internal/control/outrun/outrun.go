// Package outrun is the controller that keeps a program with one P from outrunning its
// garbage collector. Go by itself runs at least two Ps, and this gives the second one back
// while it is needed. That is so in two cases.
//
// Normally a goroutine that allocates during a collection is made to help with it. Once
// the collector has taken over half of the CPU for a while, Go stops that. On one P the
// collection then gets only a quarter of the time, while the program allocates at full
// speed in the rest, whatever GOMEMLIMIT says.
//
// And on one P, finalizers wait for the program's turn to end. One that leaves its files
// to them can open thousands more in that time.
package outrun

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/goruntime"
)

const (
	// The debt is how far the collector's time has run ahead of the program's. Go stops
	// the help at maxDebt, so the second P comes well before.
	maxDebt, worryingDebt = time.Second, 250 * time.Millisecond
	// It stays until there has been no such danger for this long.
	hold = 10 * time.Second

	// With no help a collection lasts slowdown times as long, and may first wait for
	// the running goroutine's timeSlice.
	slowdown, timeSlice = 4, 20 * time.Millisecond
	// What is allocated meanwhile counts as live, so the heap may grow to twice that, and
	// then the same happens again.
	overshoots = 3

	// Late finalizers matter once the table of open files is one part in this many of its limit.
	crowdedParts = 8
)

const note = "raised to 2 for now, because on one thread the garbage collector would fall behind"

// Controller holds the state that is kept between samples. The zero value is ready.
type Controller struct {
	last   goruntime.Heap // after the last collection that was seen
	lastAt time.Duration
	debt   time.Duration
	until  time.Duration
}

// Step implements [control.Controller].
func (c *Controller) Step(s *control.Sample, w *control.Wants) time.Duration {
	// Adaptive mode's value passes through 1, so go by its lowest.
	canBeOne := w.Procs.Value == 1 || w.Adaptive.Active && w.Adaptive.Narrow == 1
	if !canBeOne || !s.Procs.IsOurs || s.Plan.MostProcs() < 2 || !s.Use.IsKnown {
		*c = Controller{}
		return control.Never
	}
	w.TickAfterGC = true
	if c.lastAt == 0 {
		c.last, c.lastAt = s.Heap, s.Now
	}
	if c.leavesFilesToFinalizers(s) {
		c.until = s.Now + hold
	}
	if s.Heap.Cycles > c.last.Cycles {
		c.record(s)
	}
	if s.Now >= c.until {
		return control.Never
	}
	w.Procs.Value = max(w.Procs.Value, 2)
	if !w.Adaptive.Active {
		w.Procs.Note = note
	}
	return c.until - s.Now
}

func (c *Controller) leavesFilesToFinalizers(s *control.Sample) bool {
	open, most := s.Use.Descriptors, s.Use.MaxDescriptors
	if s.Heap.Finalizers < 0 { // Go does not count them, so only a fuller table tells
		return most > 0 && open*2 > most
	}
	return most > 0 && open*crowdedParts >= most && s.Heap.RanManyFinalizers(c.last)
}

// record adds the collections since the last to the debt, as they would be on one P.
func (c *Controller) record(s *control.Sample) {
	h := s.Heap
	collector, program := h.CollectorCPU-c.last.CollectorCPU, h.ProgramCPU-c.last.ProgramCPU
	rest := max(s.Now-c.lastAt-collector, program)
	c.debt = min(max(c.debt+collector-rest, 0), maxDebt)

	rate := float64(h.Allocated-c.last.Allocated) / max(program, time.Millisecond).Seconds()
	unhelped := slowdown*collector/time.Duration(h.Cycles-c.last.Cycles) + timeSlice
	if c.debt >= worryingDebt && overshoots*rate*unhelped.Seconds() > float64(s.Use.Free) {
		c.until = s.Now + hold
	}
	c.last, c.lastAt = h, s.Now
}
