package metrics

import (
	"math"

	"github.com/fitprocs/fitprocs"
)

type status = fitprocs.Status

// Table lists every metric. docs/reference/metrics.md describes them for users.
var Table = []Metric{
	{
		Name: "process.gomaxprocs", Unit: "{thread}", Help: "The current GOMAXPROCS.",
		Read: func(s *status) []Point { return when(true, point(s.Procs.Value)) },
	},
	{
		Name: "fitprocs.info", Help: "Always 1. The label gives fitprocs' mode, or none if fitprocs is not running.", Labels: []string{"mode"},
		Read: func(s *status) []Point { return when(true, point(1, string(s.Mode))) },
	},
	{
		Name: "fitprocs.holdout.info", Help: "Always 1, and absent without FITPROCS_HOLDOUT. The label gives this replica's arm: holdout or treated.", Labels: []string{"arm"},
		Read: func(s *status) []Point { return when(s.Arm != "", point(1, string(s.Arm))) },
	},
	{
		Name: "fitprocs.gomaxprocs.wanted", Unit: "{thread}", Help: "The GOMAXPROCS that fits the CPU limit, whether or not fitprocs has set it.",
		Read: func(s *status) []Point { return positive(s.Procs.Wanted) },
	},
	{
		Name: "fitprocs.gomemlimit", Unit: bytes, Help: "The current GOMEMLIMIT; absent if there is none.",
		Read: func(s *status) []Point { return when(s.Memory.Value != math.MaxInt64, point(s.Memory.Value)) },
	},
	{
		Name: "fitprocs.gomemlimit.wanted", Unit: bytes, Help: "The GOMEMLIMIT that fits the memory limit, whether or not fitprocs has set it.",
		Read: func(s *status) []Point { return positive(s.Memory.Wanted) },
	},
	{
		Name: "fitprocs.gogc", Help: "The current GOGC, or -1 if garbage collection is off.",
		Read: func(s *status) []Point { return when(s.Mode != noTuner, point(s.GOGC.Value)) },
	},
	{
		Name: "fitprocs.gogc.wanted", Help: "The GOGC that the heap budget calls for; absent while that is Go's default.",
		Read: func(s *status) []Point { return positive(s.GOGC.Wanted) },
	},
	{
		Name: "fitprocs.heap.budget", Unit: bytes, Help: "The most garbage that the heap budget may add or, for a stated budget, the size that the heap may reach.",
		Read: func(s *status) []Point { return positive(s.HeapBudget) },
	},
	{
		Name: "fitprocs.gc.thrashing", Help: "1 while the memory in use has reached GOMEMLIMIT, so that the garbage collector runs almost nonstop.",
		Read: func(s *status) []Point { return when(readsLimits(s), flag(s.Thrashing)) },
	},
	{
		Name: "fitprocs.set_by", Help: "Always 1. The labels say what set each of GOMAXPROCS, GOMEMLIMIT and GOGC.", Labels: []string{"setting", "owner"},
		Read: func(s *status) []Point {
			return when(s.Mode != noTuner,
				point(1, "gomaxprocs", string(s.Procs.SetBy)), point(1, "gomemlimit", string(s.Memory.SetBy)),
				point(1, "gogc", string(s.GOGC.SetBy)))
		},
	},
	{
		Name: "fitprocs.changes", Unit: "{change}", Counter: true, Labels: []string{"setting"},
		Help: "Times that fitprocs has changed each setting, not counting adaptive mode's changes with the load.",
		Read: func(s *status) []Point {
			return when(s.Mode != noTuner,
				point(s.Procs.Changes, "gomaxprocs"), point(s.Memory.Changes, "gomemlimit"), point(s.GOGC.Changes, "gogc"))
		},
	},
	{
		Name: "fitprocs.network_polls", Unit: "{poll}", Counter: true,
		Help: "Times that fitprocs has had Go read the network while garbage was being freed, which it does only with a GOMAXPROCS of 1.",
		Read: func(s *status) []Point { return when(readsLimits(s), point(s.NetworkPolls)) },
	},
	{
		Name: "fitprocs.read_errors", Unit: "{error}", Counter: true,
		Help: "Times that fitprocs failed to read a limit or the CPU usage.",
		Read: func(s *status) []Point { return when(readsLimits(s), point(s.ReadErrors)) },
	},

	{
		Name: "fitprocs.limit.state", Labels: []string{"resource", "state"},
		Help: "Always 1. The labels say whether CPU and memory have a limit (limited), have none (none), or could not be read (unknown).",
		Read: func(s *status) []Point {
			return when(readsLimits(s),
				point(1, "cpu", string(s.Limits.CPU.State)), point(1, "memory", string(s.Limits.Memory.State)))
		},
	},
	{
		Name: "fitprocs.cpu.quota_cores", Unit: "{cpu}", Help: "The CPU limit that applies, in CPUs; absent if there is none.",
		Read: func(s *status) []Point { return positive(s.Limits.CPU.Cores) },
	},
	{
		Name: "fitprocs.cpu.request_cores", Unit: "{cpu}", Help: "The CPU request given in fitprocs' settings, in CPUs.",
		Read: func(s *status) []Point { return positive(s.Limits.CPURequest) },
	},
	{
		Name: "fitprocs.cpu.usable_cores", Unit: "{cpu}", Help: "The number of usable CPUs: those that the process may run on.",
		Read: func(s *status) []Point { return when(readsLimits(s), point(s.Limits.CPUs)) },
	},
	{
		Name: "fitprocs.memory.limit", Unit: bytes, Help: "The memory limit that applies; absent if there is none.",
		Read: func(s *status) []Point { return positive(s.Limits.Memory.Bytes) },
	},

	{
		Name: "fitprocs.cpu.periods", Unit: "{period}", Counter: true,
		Help: "Periods of the CPU limit, usually 100 ms each, in which the process's cgroups ran.",
		Read: func(s *status) []Point { return when(hasCPULimit(s), point(s.Throttling.Periods)) },
	},
	{
		Name: "fitprocs.cpu.throttled_periods", Unit: "{period}", Counter: true,
		Help: "Periods in which one of the process's cgroups used up its quota and was throttled.",
		Read: func(s *status) []Point { return when(hasCPULimit(s), point(s.Throttling.ThrottledPeriods)) },
	},
	{
		Name: "fitprocs.cpu.throttled", Unit: seconds, Counter: true,
		Help: "Time for which the process's cgroups were throttled, summed over CPUs.",
		Read: func(s *status) []Point { return when(hasCPULimit(s), point(s.Throttling.ThrottledTime.Seconds())) },
	},

	{
		Name: "fitprocs.adaptive.active", Help: "1 while adaptive mode is choosing GOMAXPROCS, and 0 while it cannot, as with no CPU limit.",
		Read: func(s *status) []Point { return when(isAdaptive(s), flag(s.Adaptive.Active)) },
	},
	{
		Name: "fitprocs.adaptive.width", Unit: "{thread}", Help: "The GOMAXPROCS that adaptive mode has chosen.",
		Read: func(s *status) []Point { return when(s.Adaptive.Active, point(s.Adaptive.Width)) },
	},
	{
		Name: "fitprocs.adaptive.bound", Unit: "{thread}", Labels: []string{"end"},
		Help: "Adaptive mode's GOMAXPROCS under heavy load (narrow) and under light load (wide).",
		Read: func(s *status) []Point {
			return when(s.Adaptive.Active, point(s.Adaptive.Narrow, "narrow"), point(s.Adaptive.Wide, "wide"))
		},
	},
	{
		Name: "fitprocs.adaptive.time", Unit: seconds, Counter: true, Labels: []string{"end"},
		Help: "Time that adaptive mode has spent narrow (under heavy load) and wide (under light load).",
		Read: func(s *status) []Point {
			return when(isAdaptive(s), point(s.Adaptive.TimeNarrow.Seconds(), "narrow"), point(s.Adaptive.TimeWide.Seconds(), "wide"))
		},
	},
	{
		Name: "fitprocs.adaptive.changes", Unit: "{change}", Counter: true, Help: "Times that adaptive mode has changed GOMAXPROCS.",
		Read: func(s *status) []Point { return when(isAdaptive(s), point(s.Adaptive.Changes)) },
	},
	{
		Name: "fitprocs.adaptive.changing", Unit: seconds, Counter: true,
		Help: "Time that adaptive mode's changes of GOMAXPROCS took, mostly waiting for garbage collections to end.",
		Read: func(s *status) []Point { return when(isAdaptive(s), point(s.Adaptive.TimeChanging.Seconds())) },
	},
}

func readsLimits(s *status) bool { return s.Mode != noTuner && s.Mode != fitprocs.ModeOff }
func hasCPULimit(s *status) bool { return s.Limits.CPU.State == fitprocs.Limited }
func isAdaptive(s *status) bool {
	return s.Mode == fitprocs.ModeAdaptive || s.Mode == fitprocs.ModeObserveAdaptive
}

type number interface {
	int | int64 | uint64 | float64
}

func point[T number](value T, labels ...string) Point { return Point{float64(value), labels} }

func flag(on bool) Point {
	if on {
		return point(1)
	}
	return point(0)
}

func when(applies bool, points ...Point) []Point {
	if !applies {
		return nil
	}
	return points
}

// positive is for the fields in which 0 means that there is no such value.
func positive[T number](value T) []Point { return when(value > 0, point(value)) }
