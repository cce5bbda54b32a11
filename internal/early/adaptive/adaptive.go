// Package adaptive is the part of the blank import fitprocs/adaptive that runs early in
// initialisation. See package early.
package adaptive

import (
	"github.com/fitprocs/fitprocs/internal/early"
	"github.com/fitprocs/fitprocs/internal/settings"
)

func init() {
	early.Import(func(p *early.Shared) {
		p.Defaults.Mode, p.Defaults.HeapBudget = settings.Adaptive, settings.HeapBudget{Default: true}
	})
}
