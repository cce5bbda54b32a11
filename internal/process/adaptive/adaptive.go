// Package adaptive is the part of the blank import fitprocs/adaptive that runs early in
// initialisation. See package process.
package adaptive

import (
	"github.com/fitprocs/fitprocs/internal/process"
	"github.com/fitprocs/fitprocs/internal/settings"
)

func init() {
	process.Import(func(p *process.Shared) {
		p.Defaults.Mode, p.Defaults.HeapBudget = settings.Adaptive, settings.UsualHeapBudget
	})
}
