package metrics

import (
	"math"

	"github.com/fitprocs/fitprocs"
)

type status = fitprocs.Status

// Table lists every metric. docs/metrics.md describes them for users.
var Table = []Metric{
	{
		Name: "process.gomaxprocs", Unit: "{thread}", Help: "The GOMAXPROCS in force.",
		Read: func(s *status) []Point { return when(true, point(s.Procs.Value)) },
	},
	{
		Name: "fitprocs.info", Help: "Always 1. The mode is none while no tuner runs.", Labels: []string{"mode"},
		Read: func(s *status) []Point { return when(true, point(1, string(s.Mode))) },
	},
	{
		Name: "fitprocs.gomaxprocs.wanted", Unit: "{thread}", Help: "The GOMAXPROCS that the limits call for.",
		Read: func(s *status) []Point { return positive(s.Procs.Wanted) },
	},
	{
		Name: "fitprocs.gomemlimit", Unit: bytes, Help: "The GOMEMLIMIT in force.",
		Read: func(s *status) []Point { return when(s.Memory.Value != math.MaxInt64, point(s.Memory.Value)) },
	},
	{
		Name: "fitprocs.gomemlimit.wanted", Unit: bytes, Help: "The GOMEMLIMIT that the limits call for.",
		Read: func(s *status) []Point { return positive(s.Memory.Wanted) },
	},
	{
		Name: "fitprocs.gogc", Help: "The GOGC in force, or -1 for off.",
		Read: func(s *status) []Point { return when(s.Mode != noTuner, point(s.GOGC.Value)) },
	},
	{
		Name: "fitprocs.gogc.wanted", Help: "The GOGC that the heap budget calls for, while that is above Go's default.",
		Read: func(s *status) []Point { return positive(s.GOGC.Wanted) },
	},
	{
		Name: "fitprocs.heap.budget", Unit: bytes, Help: "How far the tuner may let the heap grow by raising GOGC.",
		Read: func(s *status) []Point { return positive(s.HeapBudget) },
	},
	{
		Name: "fitprocs.gc.thrashing", Help: "1 while the memory in use has reached GOMEMLIMIT, so that the collector hardly pauses.",
		Read: func(s *status) []Point { return when(reads(s), flag(s.Thrashing)) },
	},
	{
		Name: "fitprocs.set_by", Help: "Always 1. Names who set each value.", Labels: []string{"setting", "owner"},
		Read: func(s *status) []Point {
			return when(s.Mode != noTuner,
				point(1, "gomaxprocs", string(s.Procs.SetBy)), point(1, "gomemlimit", string(s.Memory.SetBy)),
				point(1, "gogc", string(s.GOGC.SetBy)))
		},
	},
	{
		Name: "fitprocs.changes", Unit: "{change}", Counter: true, Labels: []string{"setting"},
		Help: "Changes that the tuner has made, adaptive steps apart.",
		Read: func(s *status) []Point {
			return when(s.Mode != noTuner,
				point(s.Procs.Changes, "gomaxprocs"), point(s.Memory.Changes, "gomemlimit"), point(s.GOGC.Changes, "gogc"))
		},
	},
	{
		Name: "fitprocs.read_errors", Unit: "{error}", Counter: true,
		Help: "Polls and samples in which something could not be read.",
		Read: func(s *status) []Point { return when(reads(s), point(s.ReadErrors)) },
	},

	{
		Name: "fitprocs.limit.state", Labels: []string{"resource", "state"},
		Help: "Always 1. Says whether each limit is limited, none or unknown.",
		Read: func(s *status) []Point {
			return when(reads(s),
				point(1, "cpu", string(s.Limits.CPU.State)), point(1, "memory", string(s.Limits.Memory.State)))
		},
	},
	{
		Name: "fitprocs.cpu.quota_cores", Unit: "{cpu}", Help: "The CPU quota that binds.",
		Read: func(s *status) []Point { return positive(s.Limits.CPU.Cores) },
	},
	{
		Name: "fitprocs.cpu.request_cores", Unit: "{cpu}", Help: "The configured CPU request.",
		Read: func(s *status) []Point { return positive(s.Limits.CPURequest) },
	},
	{
		Name: "fitprocs.cpu.usable_cores", Unit: "{cpu}", Help: "The CPUs that the process may run on.",
		Read: func(s *status) []Point { return when(reads(s), point(s.Limits.CPUs)) },
	},
	{
		Name: "fitprocs.memory.limit", Unit: bytes, Help: "The memory limit that binds.",
		Read: func(s *status) []Point { return positive(s.Limits.Memory.Bytes) },
	},

	{
		Name: "fitprocs.cpu.periods", Unit: "{period}", Counter: true,
		Help: "Quota periods in which the process's cgroups ran.",
		Read: func(s *status) []Point { return when(hasQuota(s), point(s.Throttling.Periods)) },
	},
	{
		Name: "fitprocs.cpu.throttled_periods", Unit: "{period}", Counter: true,
		Help: "Periods in which one of the process's cgroups ran out of quota.",
		Read: func(s *status) []Point { return when(hasQuota(s), point(s.Throttling.ThrottledPeriods)) },
	},
	{
		Name: "fitprocs.cpu.throttled", Unit: seconds, Counter: true,
		Help: "Time for which the process's cgroups were throttled, summed over CPUs.",
		Read: func(s *status) []Point { return when(hasQuota(s), point(s.Throttling.ThrottledTime.Seconds())) },
	},

	{
		Name: "fitprocs.adaptive.active", Help: "1 while the adaptive controller steers, and 0 while it cannot.",
		Read: func(s *status) []Point { return when(adapts(s), flag(s.Adaptive.Active)) },
	},
	{
		Name: "fitprocs.adaptive.width", Unit: "{thread}", Help: "The GOMAXPROCS that the controller has chosen.",
		Read: func(s *status) []Point { return when(s.Adaptive.Active, point(s.Adaptive.Width)) },
	},
	{
		Name: "fitprocs.adaptive.bound", Unit: "{thread}", Labels: []string{"end"},
		Help: "The GOMAXPROCS at each end of the controller's range.",
		Read: func(s *status) []Point {
			return when(s.Adaptive.Active, point(s.Adaptive.Narrow, "narrow"), point(s.Adaptive.Wide, "wide"))
		},
	},
	{
		Name: "fitprocs.adaptive.time", Unit: seconds, Counter: true, Labels: []string{"end"},
		Help: "Time spent paced to the quota (narrow) and running wide.",
		Read: func(s *status) []Point {
			return when(adapts(s), point(s.Adaptive.TimeNarrow.Seconds(), "narrow"), point(s.Adaptive.TimeWide.Seconds(), "wide"))
		},
	},
	{
		Name: "fitprocs.adaptive.changes", Unit: "{change}", Counter: true, Help: "The controller's changes of width.",
		Read: func(s *status) []Point { return when(adapts(s), point(s.Adaptive.Changes)) },
	},
	{
		Name: "fitprocs.adaptive.changing", Unit: seconds, Counter: true,
		Help: "Time spent in changes of width, most of it waiting for collections.",
		Read: func(s *status) []Point { return when(adapts(s), point(s.Adaptive.TimeChanging.Seconds())) },
	},
}

func reads(s *status) bool    { return s.Mode != noTuner && s.Mode != fitprocs.ModeOff }
func hasQuota(s *status) bool { return s.Limits.CPU.State == fitprocs.Limited }
func adapts(s *status) bool {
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
