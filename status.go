package fitprocs

import "time"

// Owner says who set a value.
type Owner string

// The owners.
const (
	ByRuntime     Owner = "runtime"     // Go's default
	ByEnvironment Owner = "environment" // the GOMAXPROCS, GOMEMLIMIT or GOGC variable
	ByProgram     Owner = "program"     // a call in the program or in a dependency
	ByFitprocs    Owner = "fitprocs"
)

// Status is a snapshot of a tuner. The caller owns it.
type Status struct {
	Mode Mode
	// Limits are the last that could be read.
	Limits Limits
	// Procs is GOMAXPROCS. Memory is GOMEMLIMIT in bytes, for which the runtime's
	// "no limit" is math.MaxInt64.
	Procs  Setting[int]
	Memory Setting[int64]
	// GOGC is -1 for off. Its Wanted is what the heap budget calls for now, or 0
	// for Go's default, and its Reason says what the budget is or why there is none.
	GOGC Setting[int]
	// HeapBudget is how far the tuner may let the heap grow, in bytes, or 0.
	HeapBudget int64
	// LowerOnly means that this toolchain cannot safely raise GOMAXPROCS above its
	// highest value so far, so the tuner stays at or below that.
	LowerOnly bool
	// Thrashing means that the memory in use has reached GOMEMLIMIT, so that the
	// garbage collector runs almost without pause.
	Thrashing  bool
	Throttling Throttling
	Adaptive   Adaptive
	// ReadErrors counts the polls and samples in which something could not be read.
	ReadErrors uint64
	// Warnings lists bad settings, dangerous values, and what cannot be read at present.
	Warnings []string
	Stopped  bool
}

// Setting describes GOMAXPROCS, GOMEMLIMIT or GOGC.
type Setting[T int | int64] struct {
	Value    T // in force now
	Previous T // in force when the tuner started
	// Wanted is what the limits call for, whoever has set Value, or 0 if they
	// call for nothing. While the tuner adapts, it is the widest GOMAXPROCS.
	Wanted T
	Reason string // for Wanted
	SetBy  Owner
	// Changes counts the times that the tuner has changed Value, adaptive steps
	// apart.
	Changes uint64
}

// Throttling counts how often a quota has stopped the process, over all the
// visible cgroups above it that have one. It is zero if there is no quota.
type Throttling struct {
	Periods          int64 // in which the cgroup ran
	ThrottledPeriods int64
	ThrottledTime    time.Duration // summed over CPUs, so it can exceed wall time
}

// Adaptive describes the controller of [ModeAdaptive]. In [ModeObserveAdaptive]
// it describes what the controller would do.
type Adaptive struct {
	// Active is false with no quota, with no room between Narrow and Wide, while
	// CPU use cannot be read, and once GOMAXPROCS is someone else's.
	Active       bool
	Width        int // the GOMAXPROCS that it has chosen
	Narrow, Wide int // its ends; a sidecar's use can push Width below Narrow
	// TimeWide is the time spent running wide, and TimeNarrow the time spent
	// pacing the process to its quota.
	TimeNarrow, TimeWide time.Duration
	Changes              uint64
	// TimeChanging is the time spent in changes, most of it waiting for
	// collections to end while the program runs on.
	TimeChanging time.Duration
}
