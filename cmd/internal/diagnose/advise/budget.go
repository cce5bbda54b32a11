package advise

import (
	"fmt"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// hasBudget looks at every pod, since some may be in a holdout.
func (a *adviser) hasBudget() bool {
	return slices.ContainsFunc(a.current(), func(ms moments) bool {
		last := ms[len(ms)-1]
		return last.of(history.HeapBudget) > 0 || isKnown(last.of(history.InTreated))
	})
}

func (a *adviser) budgetShare() float64 {
	if a.hasBudget() {
		return policy.DefaultBudgetShare
	}
	return 0
}

// offerBudget leaves the budget out of the patch, since it may need a rebuild, and should be proved with a holdout.
func (a *adviser) offerBudget() {
	gogc := a.all.latest(figure(history.GOGC))
	hasDefaultGOGC := gogc == 100 || !isKnown(gogc) && !a.heap.hidesPeaks
	if !a.mayCut || !hasDefaultGOGC || !isKnown(a.now.memory.limit) || a.hasBudget() || a.isNow(history.InHoldout) || !a.obeysGOMEMLIMIT() {
		return
	}
	limit := a.cheapestLimit(min(a.leastSafeLimit(), a.now.memory.limit), a.now.memory.limit, policy.DefaultBudgetShare)
	garbage := a.garbageUnder(limit, policy.DefaultBudgetShare)
	saved, used := a.heap.work/a.heap.garbage-a.heap.work/garbage, mean(a.all.figures(history.CPU))
	if !doctor.IsWorthABudget(saved/used, used) {
		return
	}
	a.budgetGain = &BudgetGain{doctor.BudgetGain{CPUShare: toMilli(saved / used), ExtraBytes: int64(garbage - a.heap.garbage)}, int64(limit)}
	fix := "add " + doctor.BudgetImport
	if a.isNow(history.HasImport) {
		fix = "set " + settings.HeapBudgetVariable + "=on"
	}
	certainty := doctor.Guessed
	if isKnown(largest(a.all.highest(history.CollectorCPU), a.all.highest(history.CollectorShare))) {
		certainty = doctor.Estimated
	}
	a.find("no-heap-budget", doctor.Info, fmt.Sprintf("%s, with a memory limit of %s and no GOMEMLIMIT, and prove the gain with %s", fix, memoryQuantity(int64(limit)), settings.HoldoutVariable),
		"a heap budget would let the garbage collector run less often, and save about %.0f%% of the CPU time for %s more memory (%s)", 100*saved/used, size(garbage-a.heap.garbage), certainty)
}
