// Package heapbudget is the part of the blank import fitprocs/heapbudget that runs early
// in initialisation. See package early.
package heapbudget

import (
	"github.com/fitprocs/fitprocs/internal/early"
	"github.com/fitprocs/fitprocs/internal/settings"
)

func init() {
	early.Import(func(p *early.Shared) { p.Defaults.HeapBudget = settings.HeapBudget{Default: true} })
}
