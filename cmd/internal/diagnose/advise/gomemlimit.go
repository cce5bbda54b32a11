package advise

import (
	"fmt"
	"math"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
	"github.com/fitprocs/fitprocs/internal/policy"
)

// gomemlimitUnder leaves room for cached files too, unless Go needs it. They give way.
func (h heap) gomemlimitUnder(limit float64) float64 {
	whole := float64(policy.DefaultMemory(int64(limit)))
	return math.Floor(max(whole-h.outside, min(h.need, whole-h.anonymous))/mebibyte) * mebibyte
}

// followsMemory reports whether the import fits GOMEMLIMIT to whatever the limit is.
func (a *adviser) followsMemory() bool {
	return a.isNow(history.HasImport) && !a.isNow(history.MemoryFromEnv) && !a.isNow(history.MemoryFromProgram) && !math.IsInf(a.now.gomemlimit, 1)
}

// obeysGOMEMLIMIT is false where the variable is known to have no effect.
func (a *adviser) obeysGOMEMLIMIT() bool {
	return !a.isNow(history.PredatesGOMEMLIMIT) && !a.isNow(history.MemoryFromProgram)
}

// fitGOMEMLIMIT sets the variable to go with a new limit, or because it does not fit today's.
func (a *adviser) fitGOMEMLIMIT() {
	limit, has := a.next.memory.limit, a.now.gomemlimit
	if a.followsMemory() || !a.obeysGOMEMLIMIT() {
		if a.next.gomemlimit != has && a.isNow(history.MemoryFromProgram) {
			a.find("env-overridden", doctor.Warning, fmt.Sprintf("change the program's call to debug.SetMemoryLimit(%.0f << 20), or remove it", a.next.gomemlimit/mebibyte),
				"the program sets GOMEMLIMIT itself, so the variable would have no effect")
		}
		a.next.gomemlimit = has
		return
	}
	if !isKnown(limit) {
		return
	}
	h := a.heap
	if math.IsInf(has, 1) && limit >= a.now.memory.limit { // even files in memory are no worse off than with none
		h.outside = h.anonymous
	}
	wanted := h.gomemlimitUnder(limit)
	// A GOMEMLIMIT that the heap has outgrown would turn a tight fit into thrashing.
	fits := wanted >= 1.25*or(a.heap.live, a.all.highest(history.HeapGoal))+a.heap.overhead
	severity := doctor.Info
	if a.all.highest(history.Anonymous) >= limit/2 {
		severity = doctor.Warning
	}
	switch {
	case limit < a.now.memory.limit: // a cut leaves room for the need
		wanted = min(wanted, or(has, wanted))
	case !fits:
		return
	case limit > a.now.memory.limit:
	case math.IsInf(has, 1):
		a.mend("no-memory-limit", severity, "GOMEMLIMIT is not set, so Go does not know about the memory limit of %s, and may free memory too late to stay under it", size(limit))
	case has > fullShare*limit:
		a.mend("memory-limit-too-high", doctor.Warning, "GOMEMLIMIT is %s, which leaves too little of the memory limit of %s for memory that Go does not count", size(has), size(limit))
	default:
		return
	}
	a.next.gomemlimit = wanted
}
