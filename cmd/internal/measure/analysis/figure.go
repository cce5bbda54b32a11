package analysis

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// Figure is one quantity that a run may have measured.
type Figure struct {
	Name, Unit     string
	HigherIsBetter bool
	// Of returns the run's value, or nil.
	Of func(results.Run) *float64
}

// The figures that reports show.
var (
	Throughput = &Figure{"throughput", "req/s", true, func(r results.Run) *float64 { return r.RPS }}
	P50        = &Figure{"p50", "ms", false, func(r results.Run) *float64 { return r.P50Ms }}
	P90        = &Figure{"p90", "ms", false, func(r results.Run) *float64 { return r.P90Ms }}
	P99        = &Figure{"p99", "ms", false, func(r results.Run) *float64 { return r.P99Ms }}
	P999       = &Figure{"p99.9", "ms", false, func(r results.Run) *float64 { return r.P999Ms }}
	Elapsed    = &Figure{"time", "s", false, func(r results.Run) *float64 { return r.ElapsedS }}
	CPU        = &Figure{"CPU", "cores", false, func(r results.Run) *float64 { return r.CPUCores }}
	Memory     = &Figure{"peak memory", "MiB", false, func(r results.Run) *float64 { return scaled(r.PeakMemoryBytes, 1<<20) }}
	Threads    = &Figure{"threads", "", false, func(r results.Run) *float64 { return scaled(r.Threads, 1) }}

	CPUPerRequest = &Figure{"CPU per request", "ms", false, func(r results.Run) *float64 {
		if r.CPUCores == nil || r.RPS == nil || *r.RPS == 0 {
			return nil
		}
		return new(1000 * *r.CPUCores / *r.RPS)
	}}
	CPUTime = &Figure{"CPU time", "s", false, func(r results.Run) *float64 {
		if r.CPUCores == nil || r.ElapsedS == nil {
			return nil
		}
		return new(*r.CPUCores * *r.ElapsedS)
	}}

	Throttled = &Figure{"throttled", "% of periods", false, func(r results.Run) *float64 {
		if r.Throttling == nil {
			return nil
		}
		return new(100 * float64(r.Throttling.ThrottledPeriods) / float64(max(1, r.Throttling.Periods)))
	}}
	ThrottledTime = &Figure{"throttled time", "s", false, func(r results.Run) *float64 {
		if r.Throttling == nil {
			return nil
		}
		return &r.Throttling.ThrottledS
	}}

	GCCycles   = gcFigure("GC cycles", "", func(gc *results.GC) *float64 { return scaled(&gc.Cycles, 1) })
	GCCycle    = gcFigure("GC cycle", "ms", func(gc *results.GC) *float64 { return gc.CycleP50Ms })
	GCPause    = gcFigure("GC pause", "ms", func(gc *results.GC) *float64 { return gc.PauseP50Ms })
	GCPauseMax = gcFigure("longest GC pause", "ms", func(gc *results.GC) *float64 { return gc.PauseMaxMs })

	GeneratorLag = &Figure{"load generator lag", "ms", false, func(r results.Run) *float64 { return r.GeneratorLagMs }}
	GeneratorCPU = &Figure{"load generator CPU", "cores", false, func(r results.Run) *float64 { return r.GeneratorCores }}

	otherCPU  = &Figure{Of: func(r results.Run) *float64 { return r.OtherCores }}
	queued    = &Figure{Of: func(r results.Run) *float64 { return scaled(&r.Queued, 1) }}
	redirects = &Figure{Of: func(r results.Run) *float64 { return scaled(&r.Redirects, 1) }}
	requests  = &Figure{Of: func(r results.Run) *float64 { return scaled(r.Requests, 1) }}
)

func scaled[T int | int64](n *T, unit float64) *float64 {
	if n == nil {
		return nil
	}
	return new(float64(*n) / unit)
}

func gcFigure(name, unit string, of func(*results.GC) *float64) *Figure {
	return &Figure{Name: name, Unit: unit, Of: func(r results.Run) *float64 {
		if r.GC == nil {
			return nil
		}
		return of(r.GC)
	}}
}

// LatencyAt is the latency at one percentile of a run's curve.
func LatencyAt(percentile float64) *Figure {
	return &Figure{Unit: "ms", Of: func(r results.Run) *float64 {
		for _, p := range r.Curve {
			if p.Percentile == percentile {
				return &p.Ms
			}
		}
		return map[float64]*float64{50: r.P50Ms, 90: r.P90Ms, 99: r.P99Ms, 99.9: r.P999Ms}[percentile]
	}}
}

// goalFigure returns the figure by which a load is judged.
func goalFigure(spec results.LoadSpec, goal results.Goal) *Figure {
	switch {
	case goal == results.GoalMemory:
		return Memory
	case goal == results.GoalCPU && spec.Kind == results.Batch:
		return CPUTime
	case goal == results.GoalCPU:
		return CPUPerRequest
	case spec.Kind == results.Batch && spec.Metric != nil:
		return &Figure{Name: cmp.Or(spec.Metric.Name, "metric"), HigherIsBetter: spec.Metric.HigherIsBetter,
			Of: func(r results.Run) *float64 { return r.Metric }}
	case spec.Kind == results.Batch:
		return Elapsed
	case goal == results.GoalThroughput:
		return Throughput
	case goal == results.GoalP50:
		return P50
	}
	return P99
}

// better reports whether x is a better value of the figure than y.
func (f *Figure) better(x, y float64) bool {
	if f.HigherIsBetter {
		return x > y
	}
	return x < y
}

// Format writes a value of the figure with its unit.
func (f *Figure) Format(v float64) string { return strings.TrimSpace(Number(v) + " " + f.Unit) }

// Number writes v for people: three significant digits, or every whole digit
// in groups of three.
func Number(v float64) string {
	size := math.Abs(v)
	if size < 100 || size >= 1e12 {
		return strconv.FormatFloat(v, 'g', 3, 64)
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", v)
}
