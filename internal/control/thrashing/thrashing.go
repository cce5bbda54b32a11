// Package thrashing is the controller that warns when a program has outgrown its
// GOMEMLIMIT. It changes nothing.
package thrashing

import (
	"fmt"
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// span is how long samples are counted for each verdict. One collection that ends with a
// full heap proves little, so most of them must. It is a little under the usual interval,
// so that each poll of a quiet process brings a verdict.
const span = 800 * time.Millisecond

// Controller holds the state that is kept between samples. The zero value is ready.
type Controller struct {
	samples, thrashing int
	judgedAt           time.Duration
	warning            string // "" unless it is thrashing
}

// Step implements [control.Controller].
func (c *Controller) Step(s *control.Sample, w *control.Wants) time.Duration {
	gomemlimit := s.Memory.Value
	if gomemlimit == goruntime.NoMemoryLimit {
		*c = Controller{}
		return control.Never
	}
	c.samples++
	if s.Heap.IsThrashing(gomemlimit) {
		c.thrashing++
	}
	if s.Now >= c.judgedAt+span {
		c.judge(s)
		c.samples, c.thrashing, c.judgedAt = 0, 0, s.Now
	}

	w.TickAfterGC, w.Thrashing = true, c.warning != ""
	w.Warn(c.warning)
	if c.thrashing == 0 && !w.Thrashing {
		return control.Never
	}
	return time.Second
}

func (c *Controller) judge(s *control.Sample) {
	if 2*c.thrashing <= c.samples {
		c.warning = ""
	} else if c.warning == "" {
		c.warning = warning(s)
	}
}

func warning(s *control.Sample) string {
	// A value that keeps moving would make each warning a new one.
	name := "GOMEMLIMIT"
	if !s.Memory.State.IsSetByTuner() || s.Memory.Value == s.Plan.Memory.Value {
		name += "=" + quantity.FormatBytes(s.Memory.Value)
	}
	return fmt.Sprintf("the memory that the program keeps in use has reached %s, "+
		"so the garbage collector runs almost nonstop and can take half of the CPU; "+
		"raise the memory limit, or run without GOMEMLIMIT (%s=off)", name, settings.MemoryRatioVariable)
}
