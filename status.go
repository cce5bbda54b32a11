package fitprocs

import "time"

// Owner says what set the current value of a [Setting].
type Owner string

// The values of Setting.SetBy.
const (
	ByRuntime     Owner = "runtime"     // Go's default
	ByEnvironment Owner = "environment" // the GOMAXPROCS, GOMEMLIMIT or GOGC environment variable
	ByProgram     Owner = "program"     // a call in the program or in a dependency
	ByFitprocs    Owner = "fitprocs"    // this library, or the command "fitprocs exec"
)

// Arm is one of the two groups into which FITPROCS_HOLDOUT divides a service's replicas, so
// that they can be compared. A hash of the host name decides, so a replica keeps its arm.
type Arm string

// The values of [Status.Arm].
const (
	ArmHoldout Arm = "holdout" // runs as under the import auto: no heap budget, and no adaptive mode
	ArmTreated Arm = "treated" // runs with all of its settings
)

// Status is a snapshot of the limits, the runtime's settings and what a [Tuner] has
// done. It is a copy, which the caller may keep or modify.
type Status struct {
	Mode Mode
	// Arm is empty unless FITPROCS_HOLDOUT is set.
	Arm Arm
	// Limits are the current limits. If a read fails, the last value that could be read is
	// kept.
	Limits Limits
	// Procs describes GOMAXPROCS.
	Procs Setting[int]
	// Memory describes GOMEMLIMIT, in bytes. A Value of math.MaxInt64 means that there is
	// none.
	Memory Setting[int64]
	// GOGC describes GOGC. A Value of -1 means that garbage collection is off. Wanted is
	// the value that the heap budget calls for now, or 0 for Go's default. Reason says
	// what the heap budget is, or why there is none.
	GOGC Setting[int]
	// HeapBudget is 0 if there is no heap budget. For a stated one, it is the size in bytes
	// to which fitprocs may let the heap grow. For the default one, it is the most garbage
	// that fitprocs may add to the heap.
	HeapBudget int64
	// LowerOnly means that the program was built with a Go release that can crash if
	// GOMAXPROCS rises above its highest value so far (any before 1.23.12, and 1.24.0 to
	// 1.24.5). fitprocs then stays at or below that value.
	LowerOnly bool
	// Thrashing means that the memory in use has reached GOMEMLIMIT, so that the
	// garbage collector runs almost nonstop.
	Thrashing  bool
	Throttling Throttling
	Adaptive   Adaptive
	// NetworkPolls counts the times that fitprocs has had Go read the network while garbage
	// was being freed, since the process started. See [Config.NoNetworkPolling].
	NetworkPolls uint64
	// ReadErrors counts the times that fitprocs failed to read a limit or the CPU usage.
	ReadErrors uint64
	// Warnings lists the current problems: bad settings, dangerous values, and files that
	// cannot be read.
	Warnings []string
	// Stopped means that the Tuner was stopped, was replaced by another, or ended after an
	// internal error.
	Stopped bool
}

// Setting describes GOMAXPROCS, GOMEMLIMIT or GOGC.
type Setting[T int | int64] struct {
	Value    T // the current value
	Previous T // the value before the Tuner started
	// Wanted is the value that fits the limits, or 0 if fitprocs would leave the choice to
	// the Go runtime. It is reported even if something else has set Value. While adaptive
	// mode is active, it is the highest GOMAXPROCS that may be set.
	Wanted T
	Reason string // how Wanted was worked out, for people to read
	SetBy  Owner  // what set Value
	// Changes counts the times that the Tuner has changed Value. Changes that adaptive
	// mode makes with the load are counted in [Adaptive.Changes] instead.
	Changes uint64
}

// Throttling counts how often the process was throttled: stopped by the kernel for the
// rest of a period, because its cgroup or a visible parent had used up its quota of CPU
// time. All fields are zero if there is no CPU limit.
type Throttling struct {
	Periods          int64         // periods, usually of 100 ms, in which the cgroup ran
	ThrottledPeriods int64         // those of them in which it was throttled
	ThrottledTime    time.Duration // summed over CPUs, so it can exceed the time that has passed
}

// Adaptive describes [ModeAdaptive], which switches between two states. It is wide, with
// a high GOMAXPROCS, while the load fits within the CPU limit, and narrow, with a
// GOMAXPROCS close to the limit, while it does not. In [ModeObserveAdaptive], these
// fields describe what ModeAdaptive would do.
type Adaptive struct {
	// Active reports whether adaptive mode is choosing GOMAXPROCS. It is false if there is
	// no CPU limit, if Narrow would equal Wide, if CPU usage cannot be read, or if
	// something else has set GOMAXPROCS.
	Active bool
	// Width is the GOMAXPROCS that adaptive mode has chosen.
	Width int
	// Narrow is the usual GOMAXPROCS under heavy load, and Wide is the highest. Width can
	// fall below Narrow if another process uses part of the CPU limit.
	Narrow, Wide int
	// TimeNarrow and TimeWide are the total time spent in each state.
	TimeNarrow, TimeWide time.Duration
	// Changes counts the changes of Width.
	Changes uint64
	// TimeChanging is the total time that those changes took. Most of it is spent waiting
	// for a garbage collection to end, while the program keeps running.
	TimeChanging time.Duration
}
