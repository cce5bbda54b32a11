package doctor

import (
	"cmp"

	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

const (
	mebibyte    = 1 << 20
	maxPageSize = 64 << 10 // the kernel rounds its limits down to a page
	// runtimeMemory is about what the runtime counts towards GOMEMLIMIT with an empty heap.
	runtimeMemory = 5 << 20

	memoryHighName = "the cgroup's memory.high"
)

func (t *target) lacksSoftLimit() bool { return t.GOMEMLIMIT != nil && t.GOMEMLIMIT.Bytes == nil }

// lowestMemoryLimit returns the lower of the hard limit and memory.high, or 0, and its
// name for messages. It ignores memory.high in a pod without a memory limit, because
// Kubernetes then derives it from the whole node's memory.
func (t *target) lowestMemoryLimit() (int64, string) {
	m := t.Memory
	if m.HighBytes > 0 && (m.HighBytes < m.Bytes || m.State == limits.None && !t.snapshot.InPod) {
		return m.HighBytes, memoryHighName
	}
	return m.Bytes, "the memory limit"
}

func (t *target) machineMemory() int64 {
	return cmp.Or(t.Memory.NodeBytes, t.snapshot.Limits.MachineMemory)
}

// noMemoryLimit becomes a warning at half the limit, because by default Go lets the
// heap double between garbage collections.
func noMemoryLimit(t *target) *Finding {
	limit, name := t.lowestMemoryLimit()
	if limit == 0 || !t.lacksSoftLimit() || t.optedOutOfMemoryLimit() {
		return nil
	}
	severity := Info
	if max(t.RSS, t.snapshot.History.Peak) >= (limit-t.memoryGroup.others)/2 {
		severity = Warning
	}
	return finding("no-memory-limit", severity, t.memoryChange(),
		"GOMEMLIMIT is %s, so Go does not know about %s of %s", t.GOMEMLIMIT.How.annotate("not set"), name, quantity.FormatBytes(limit)).
		because(", and its garbage collector may free memory too late to stay under it; the process uses %s now", quantity.FormatBytes(t.RSS))
}

func (t *target) optedOutOfMemoryLimit() bool {
	ratioIsOff := t.live.Mark.Flags&mark.MemoryIsOff != 0 || t.snapshot.Plan.Settings.MemoryRatio <= 0
	return t.GOMEMLIMIT.SetBy == ByEnv || ratioIsOff
}

func (t *target) wantsNoSoftLimit() bool { return t.lacksSoftLimit() && t.optedOutOfMemoryLimit() }

// gcOff accepts GOGC=off together with a GOMEMLIMIT, because the garbage collector
// then still runs when memory use nears that limit.
func gcOff(t *target) *Finding {
	off, how := t.snapshot.Plan.Settings.GOGC.Value < 0, Inferred
	if t.GOGC != nil {
		off, how = t.GOGC.Value < 0, Measured
	}
	if !off || !t.lacksSoftLimit() && !t.predatesSoftLimit() {
		return nil
	}
	severity, change := Warning, t.gogcChange()
	if limit, _ := t.lowestMemoryLimit(); limit > 0 {
		severity = how.capSeverity(Error)
		if !t.predatesSoftLimit() {
			change = t.memoryChange()
		}
	}
	return finding("gc-off", severity, change,
		"GOGC is %s and there is no GOMEMLIMIT", how.annotate("off")).
		because(", so the garbage collector never runs, and memory use grows until the process is killed")
}

// followsMemoryUse reports whether the library moves GOMEMLIMIT with the memory that is
// really in use. The value is then rightly above the limit for a heap that was never
// touched, and below the process's use beside C memory.
func (t *target) followsMemoryUse() bool { return t.live.Mark.Flags&mark.FollowsMemoryUse != 0 }

// memoryLimitTooHigh expects GOMEMLIMIT to leave at least 5% of the memory limit for
// memory that the runtime does not count, as Go's guide to the garbage collector
// advises.
func memoryLimitTooHigh(t *target) *Finding {
	soft := t.softLimit()
	if soft == 0 || t.followsMemoryUse() {
		return nil
	}
	const (
		code = "memory-limit-too-high"
		harm = ", so the kernel can kill the process before Go's garbage collector starts to save memory"
	)
	above := func(limit int64) bool { return limit > 0 && soft-maxPageSize > limit }
	how, group, size := t.GOMEMLIMIT.How, t.memoryGroup, quantity.FormatBytes
	value := how.annotate(t.GOMEMLIMIT)
	machine := t.machineMemory()
	switch {
	case above(t.Memory.Bytes):
		return finding(code, how.capSeverity(Error), t.memoryChange(), "GOMEMLIMIT is %s, above the memory limit of %s", value, size(t.Memory.Bytes)).because(harm)
	case above(machine):
		return finding(code, Warning, t.memoryChange(), "GOMEMLIMIT is %s, above the %s that the whole machine has", value, size(machine)).because(harm)
	case above(t.Memory.HighBytes):
		return finding(code, Warning, t.memoryChange(),
			"GOMEMLIMIT is %s, above the cgroup's memory.high of %s", value, size(t.Memory.HighBytes)).
			because(", so the kernel can slow the process down before Go's garbage collector starts to save memory")
	case group.others > 0 && above(max(1, group.limit-group.others)):
		return finding(code, Warning, t.memoryChange(),
			"GOMEMLIMIT is %s, but other processes and files in memory already use %s of the memory limit of %s", value, size(group.others), size(group.limit)).because(harm)
	case group.count > 1 && group.softLimits > float64(group.limit) && above(group.share(t.snapshot.Anonymous)):
		return finding(code, Warning, t.memoryChange(),
			"GOMEMLIMIT is %s, but %d Go processes share the memory limit of %s, and their GOMEMLIMIT values add up to more than that",
			value, group.count, size(group.limit)).because(harm)
	case above(t.Memory.Bytes/100*95) && !t.GOMEMLIMIT.SetBy.isFitprocs():
		return finding(code, Warning, t.memoryChange(),
			"GOMEMLIMIT is %s, which leaves less than 5%% of the memory limit of %s", value, size(t.Memory.Bytes)).
			because(" for memory that Go does not count, such as that of C code" + harm)
	}
	return nil
}

// hasOutgrownSoftLimit reports whether the process uses clearly more than GOMEMLIMIT.
// It allows 10% for memory that Go does not count, and leaves out mapped files, which
// garbage collection cannot free.
func (t *target) hasOutgrownSoftLimit() bool {
	if t.GOMEMLIMIT == nil || t.lacksSoftLimit() {
		return false
	}
	// With room for garbage, the excess is not Go's.
	if t.Collector != nil && t.Collector.CyclesPerSecond > 0 && !t.isSqueezed() && t.softLimit() >= runtimeMemory {
		return false
	}
	soft := t.softLimit()
	if t.followsMemoryUse() {
		soft = max(soft, policy.DefaultMemory(t.snapshot.Limits.Memory.Bytes))
	}
	return soft < runtimeMemory || t.snapshot.Anonymous/11*10 > soft
}

func memoryLimitTooLow(t *target) *Finding {
	if !t.hasOutgrownSoftLimit() {
		return nil
	}
	const (
		code = "memory-limit-too-low"
		harm = "Go's garbage collector runs almost constantly to get under GOMEMLIMIT, which can take half of the CPU time"
	)
	how := t.GOMEMLIMIT.How
	if t.softLimit() < runtimeMemory {
		return finding(code, how.capSeverity(Error), t.memoryChange(),
			"GOMEMLIMIT is %s, less than any Go program needs (a number without a unit means bytes)", how.annotate(t.GOMEMLIMIT)).because(": %s", harm)
	}
	return finding(code, Warning, t.memoryChange(), "GOMEMLIMIT is %s, but the process uses %s",
		how.annotate(t.GOMEMLIMIT), quantity.FormatBytes(t.snapshot.Anonymous)).because(": unless the excess belongs to C code, %s", harm)
}
