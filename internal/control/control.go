// Package control is what controllers are made of. Each tick takes one [Sample], starts
// the [Wants] at the plan's values, lets each [Controller] change them in turn, and
// applies the result.
//
// To add a controller, write a package below this one and list it in the root package's
// controllers.go.
package control

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/policy"
)

// A Controller moves a setting away from the plan's value while that helps, or warns of
// something.
type Controller interface {
	// Step is called on every tick, in every mode that follows the limits. It must state
	// its wants each time, since they are not kept. It returns the longest time until it
	// must be called again; other ticks may come sooner.
	//
	// It does no I/O and reads no clock. It must not allocate while nothing changes.
	Step(s *Sample, w *Wants) (next time.Duration)
}

// Never is what Step returns if it needs no tick of its own.
const Never = 1000 * time.Hour

// Wants is what a tick will do. A value is set only if its owner allows that, and in the
// observe modes it is only reported.
type Wants struct {
	Procs, Memory, GOGC Want
	// Release returns unused memory to the kernel, which takes a garbage collection.
	Release bool
	// PollNetwork keeps the network read until the present sweep of the heap ends.
	PollNetwork bool
	// TickAfterGC asks for a tick after each garbage collection, as well as by the clock.
	TickAfterGC bool

	// The rest is only reported, in the Status.
	Adaptive  Adaptive
	Thrashing bool
	Warnings  Warnings
}

// Want is the value for one setting.
type Want struct {
	Value int64 // 0 leaves the choice to Go
	// Note is added to the plan's reason in the Status. Use a constant, or keep the string
	// from one tick to the next.
	Note string
	// WithLoad marks adaptive mode's steps, which are left out of the count of changes.
	WithLoad bool
}

// Planned returns the wants that a tick starts from.
func Planned(p *policy.Plan) Wants {
	return Wants{Procs: Want{Value: p.Procs.Value}, Memory: Want{Value: p.Memory.Value}}
}

// Warnings holds the controllers' current warnings, followed by empty strings.
type Warnings [8]string

// Warn adds a warning to the Status for this tick. A Tuner logs each text once, and only
// so many texts, so leave out figures that keep changing. "" is no warning, and any past
// the length of [Warnings] are dropped.
func (w *Wants) Warn(text string) {
	for i := range w.Warnings {
		if w.Warnings[i] == "" {
			w.Warnings[i] = text
			return
		}
	}
}

// Adaptive is adaptive mode's state and counters. The type fitprocs.Adaptive describes them.
type Adaptive struct {
	Active               bool
	Width, Narrow, Wide  int
	TimeNarrow, TimeWide time.Duration
	Changes              uint64
}
