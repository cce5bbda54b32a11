package report

import (
	"cmp"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

func memoryRuns(l *analysis.Load) []analysis.JudgedRun {
	if l.Size == nil || l.Size.Memory == nil {
		return nil
	}
	return l.Size.Memory.Runs
}

func limitName(run analysis.JudgedRun) string {
	if run.Block.MemoryBytes == 0 {
		return "none"
	}
	return quantity.FormatBytes(run.Block.MemoryBytes)
}

// memoryTable has a row for each of the runs that chose the memory limit.
func memoryTable(l *analysis.Load) table {
	cost := analysis.CPUCost(l.LoadSpec)
	t := table{Columns: []column{
		{Name: "memory limit", AlignLeft: true}, {Name: "verdict", AlignLeft: true}, {Name: "watched", Unit: "s"},
		{Name: "needed", Unit: "MiB"}, {Name: "garbage", Unit: "MiB"}, {Name: l.Goal.Name, Unit: l.Goal.Unit}, {Name: cost.Name, Unit: cost.Unit},
	}}
	number := func(x *float64) cell {
		if x == nil {
			return cell{Text: absent}
		}
		return cell{Text: analysis.Number(*x)}
	}
	for i, run := range memoryRuns(l) {
		isTested := &l.Size.Memory.Runs[i] == l.Size.Memory.Tested
		need, garbage := new(float64(run.Need)/mebibyte), new(float64(run.Garbage)/mebibyte)
		if run.Heap == nil {
			garbage = nil
		}
		if run.Purpose == results.TryMore { // its garbage hides the need
			need, garbage = nil, nil
		}
		t.Rows = append(t.Rows, row{Winner: isTested, Cells: []cell{
			{Text: limitName(run)}, {Text: memoryVerdict(run, isTested)}, number(new(run.LengthS())),
			number(need), number(garbage), number(l.Goal.Of(run.Run)), number(cost.Of(run.Run)),
		}})
	}
	return t
}

func memoryVerdict(run analysis.JudgedRun, isTested bool) string {
	switch {
	case isTested:
		return "use this"
	case run.Purpose == results.TryMore && run.Miss == "":
		return "more garbage"
	case run.IsRising && run.Purpose != results.TryMore:
		return "still rising"
	case run.Miss != "":
		return string(analysis.Misses)
	}
	return string(analysis.Holds)
}

// memoryCharts draws memory over time, in the run that was tested or else the last.
func memoryCharts(l *analysis.Load) []chart {
	runs := memoryRuns(l)
	if len(runs) == 0 {
		return nil
	}
	shown := cmp.Or(l.Size.Memory.Tested, &runs[len(runs)-1])
	c := chart{
		name: "memory", title: "Memory over time, MiB", xLabel: "seconds since the start", legend: true,
		caption: "Memory in use is what the kernel cannot take back. The live heap is the part of Go's heap that is not garbage.",
	}
	line := func(name string, run *analysis.JudgedRun, of func(results.MemorySample) int64) {
		s := series{name: name, color: palette[len(c.series)], style: len(c.series)}
		for _, sample := range run.Samples {
			s.points = append(s.points, point{x: sample.AtS, y: analysis.WithoutInterval(float64(of(sample)) / mebibyte), joined: true})
		}
		c.series, c.xMax = append(c.series, s), max(c.xMax, run.LengthS())
	}
	held := func(s results.MemorySample) int64 { return s.HeldBytes }
	line("in use", shown, held)
	if shown.Heap != nil {
		line("live heap", shown, func(s results.MemorySample) int64 { return s.LiveBytes })
	}
	if first := &runs[0]; first != shown && first.Block.MemoryBytes == 0 {
		line("in use with no limit", first, held)
	}
	if limit := shown.Block.MemoryBytes; limit > 0 {
		c.horizontalLine = &tick{float64(limit) / mebibyte, "limit " + limitName(*shown)}
	}
	if len(shown.Samples) < 2 {
		return nil
	}
	c.xTicks = linearTicks(0, c.xMax)
	c.xMax = c.xTicks[len(c.xTicks)-1].value
	return []chart{c}
}
