package doctor

import (
	"fmt"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

const (
	// BudgetImport is the line that gives a program a heap budget.
	BudgetImport = `import _ "github.com/fitprocs/fitprocs/heapbudget"`

	// A collection costs more than the collector's own time: it also sweeps, empties pools
	// and shrinks stacks, and with several threads it must stop and wake them all. The factors
	// are from Caddy, as a server and a proxy, and etcd.
	costOnOneThread, costOnSeveral = 1.6, 2.9

	leastBudgetShare, leastBudgetCPUs = 0.05, 0.02

	minimumHeap = 4 << 20 // Go's, at the default GOGC
	// GOGC is a factor, so a live heap that grows takes its garbage up with it. Above this
	// value little more is saved.
	highestGOGC = 400
)

// estimateBudgetGain returns nil if the collector cannot be read. The gain is zero where the
// library would use no budget, or has one already.
func (t *target) estimateBudgetGain() *BudgetGain {
	if t.Collector == nil || t.GOGC == nil {
		return nil
	}
	group := t.memoryGroup
	if group.limit == 0 || t.GOGC.SetBy != ByGo || *t.HeapBudget > 0 || t.Collector.CyclesPerSecond == 0 || t.isSqueezed() {
		return &BudgetGain{}
	}
	available, _ := t.lowestMemoryLimit()
	available = min(available, group.share(t.snapshot.Anonymous))
	ceiling := policy.DefaultMemory(available)
	if soft := t.softLimit(); soft > 0 {
		ceiling = min(ceiling, soft)
	}
	extra := min(int64(policy.DefaultBudgetShare*float64(available)), ceiling-t.snapshot.Anonymous)
	if extra <= 0 {
		return &BudgetGain{}
	}
	return &BudgetGain{CPUShare: t.savingFrom(extra), ExtraBytes: extra}
}

// savingFrom is the share of the process's CPU time that so much extra garbage would save.
// Collections are as much rarer as the garbage between them is larger.
func (t *target) savingFrom(extra int64) float64 {
	heap := t.snapshot.Sample.Collector.After
	garbage := int64(heap.GoalOfGOGC - heap.Live)
	spared := float64(extra) / float64(extra+garbage)
	return spared * min(1, CollectionCost(t.GOMAXPROCS.Value)*t.Collector.CPUShare)
}

// CollectionCost returns all that collections cost, as a multiple of the collector's own time.
func CollectionCost(procs int) float64 {
	if procs > 1 {
		return costOnSeveral
	}
	return costOnOneThread
}

// IsWorthABudget reports whether saving that share of so many CPUs is worth a finding.
func IsWorthABudget(share, cpus float64) bool {
	return share >= leastBudgetShare && share*cpus >= leastBudgetCPUs
}

// noHeapBudget leaves alone a program that is short of memory, or whose user turned off the
// budget, or the GOMEMLIMIT that makes one safe, or has put it in a holdout.
func noHeapBudget(t *target) *Finding {
	gain := t.BudgetGain
	if gain == nil || !IsWorthABudget(gain.CPUShare, t.Sample.Cores) {
		return nil
	}
	if t.wasKilledRecently() || t.peakedNearLimit() || t.Env[settings.HeapBudgetVariable]+t.Env[settings.HoldoutVariable] != "" || t.wantsNoSoftLimit() {
		return nil
	}
	change, extra := t.budgetChange()
	return finding("no-heap-budget", Info, change,
		"the garbage collector takes %.0f%% of the CPU time, while memory stands empty", 100*t.Collector.CPUShare).
		because(": a heap budget would let it run less often, and save about %.0f%% of the CPU time for %s more memory", 100*gain.CPUShare, quantity.FormatBytes(gain.ExtraBytes)).
		worth(Worth{CPUs: t.savingFrom(extra) * t.Sample.Cores, ExtraBytes: extra, Certainty: Estimated})
}

// budgetChange returns the change that comes closest to a heap budget without a rebuild,
// if there is a safe one, and the garbage that it adds.
func (t *target) budgetChange() (Change, int64) {
	budget := t.BudgetGain.ExtraBytes
	if t.live.Mark.Flags&mark.Follows != 0 {
		return set(settings.HeapBudgetVariable, "on", "the program has the fitprocs library, so it needs no rebuild"), budget
	}
	// The extra garbage must fit the budget even at the largest heap that the program has had.
	const step = 25
	heap := max(t.Collector.LiveBytes, minimumHeap)
	largest := heap + max(0, t.snapshot.History.Peak-t.snapshot.Anonymous)
	raise := min(100*budget/largest, highestGOGC-goruntime.DefaultGOGC) / step * step
	change := Change{Set: map[string]string{}}
	if t.lacksSoftLimit() {
		change = t.memoryChange()
	}
	if raise == 0 || change.Set == nil || change.AltersLimit() || t.softLimit() > t.memoryGroup.limit {
		return Change{Code: "add " + BudgetImport}, budget
	}
	change.Set["GOGC"] = fmt.Sprint(goruntime.DefaultGOGC + raise)
	change.Advice = "if the program can be rebuilt, add " + BudgetImport + " in place of GOGC: that saves more, and gives way when memory runs short"
	return change, heap * raise / 100
}
