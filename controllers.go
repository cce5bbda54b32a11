package fitprocs

import (
	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/control/adaptive"
	"github.com/fitprocs/fitprocs/internal/control/budget"
	"github.com/fitprocs/fitprocs/internal/control/gomemlimit"
	"github.com/fitprocs/fitprocs/internal/control/outrun"
	"github.com/fitprocs/fitprocs/internal/control/sweeppoll"
	"github.com/fitprocs/fitprocs/internal/control/thrashing"
)

// newControllers returns a Tuner's controllers, in the order in which they run. Each sees
// what those before it want.
func newControllers() []control.Controller {
	return []control.Controller{
		new(gomemlimit.Controller),
		new(budget.Controller),
		new(adaptive.Controller),
		new(outrun.Controller),
		new(sweeppoll.Controller),
		new(thrashing.Controller),
	}
}
