// Package adaptive is the controller of adaptive mode: it chooses GOMAXPROCS from
// samples of CPU usage. It does no I/O and reads no clock, so the same samples always
// give the same steps. "Width" here means the value of GOMAXPROCS.
//
// More Ps finish a burst of work sooner. But the same work then takes more CPU, and a
// process that uses up its quota is throttled for the rest of the period. So the
// controller has two states:
//
//   - Wide, with many Ps, while the work fits within the CPU limit at what it costs with
//     that many.
//   - Narrow, with only as many Ps as can run for a whole period without being throttled
//     (narrow.go).
//
// It switches on the excess: a running total of how far the demand for CPU time has
// exceeded the limit. When the excess reaches its maximum, the controller goes narrow,
// and when it is back at zero, wide. A heavy overload gets there within one period and a
// slight one only after many, and the same holds for recovery. While narrow, demand is
// multiplied by the cost ratio (cost.go), which estimates what the same work would cost
// when wide. The same ratio tells how much CPU running wide wastes, which counts against it.
package adaptive

import (
	"fmt"
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/policy"
)

// Controller runs adaptive mode whenever the plan calls for it and GOMAXPROCS may be set.
// The zero value is ready.
type Controller struct {
	chooser *chooser // nil while inactive
	plan    *policy.Plan
	due     time.Duration
	totals  control.Adaptive

	note    string
	err     error // the last that was warned of
	warning string
}

// Step implements [control.Controller].
func (c *Controller) Step(s *control.Sample, w *control.Wants) time.Duration {
	if !s.Adapts() || s.CPU.Err != nil {
		c.chooser, c.totals.Active = nil, false
		w.Adaptive = c.totals
		c.warnOf(s.CPU.Err, w)
		return control.Never
	}
	switch {
	case c.chooser == nil || c.plan != s.Plan || c.chooser.Burst != s.CPU.Burst:
		c.restart(s)
		c.choose(s)
	// During a long wait it also chooses early, so that in an idle process its samples
	// come to coincide with polls, and cause no wake-ups of their own.
	case s.CPU.At >= min(c.due, c.chooser.last.At+IdleWait/4):
		if c.chooser.step.Narrow {
			c.totals.TimeNarrow += s.CPU.At - c.chooser.last.At
		} else {
			c.totals.TimeWide += s.CPU.At - c.chooser.last.At
		}
		before := c.totals.Width
		c.choose(s)
		if c.totals.Width != before {
			c.totals.Changes++
		}
	}
	w.Procs, w.Adaptive = control.Want{Value: int64(c.totals.Width), Note: c.note, WithLoad: true}, c.totals
	return c.due - s.Now
}

func (c *Controller) restart(s *control.Sample) {
	params := s.Plan.Adaptive
	params.Burst = s.CPU.Burst
	c.chooser, c.plan = newChooser(params), s.Plan
	c.totals.Active, c.totals.Narrow, c.totals.Wide = true, params.Narrowest(), params.Widest()
	c.note = fmt.Sprintf("adaptive mode changes it with the load, between %d and %d", c.totals.Narrow, c.totals.Wide)
}

func (c *Controller) choose(s *control.Sample) {
	step := c.chooser.Next(Sample{
		At: s.CPU.At, Own: s.CPU.Own, Group: s.CPU.Group, Throttled: s.CPU.Throttled,
		Work: s.Heap.Objects, Mapped: s.Heap.Mapped, Changing: s.Procs.TimeChanging,
	})
	c.totals.Width, c.due = step.Width, s.CPU.At+step.Wait
}

func (c *Controller) warnOf(err error, w *control.Wants) {
	if err == nil {
		return
	}
	if err != c.err { //nolint:errorlint // the same value has the same text, which need not be made again
		c.err = err
		c.warning = "adaptive mode is paused and GOMAXPROCS follows the CPU limit, because CPU usage cannot be read: " + err.Error()
	}
	w.Warn(c.warning)
}
