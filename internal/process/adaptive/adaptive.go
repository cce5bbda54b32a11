// Package adaptive is the early half of the blank import fitprocs/adaptive.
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
