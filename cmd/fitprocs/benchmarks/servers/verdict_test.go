package main

import (
	"math"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/benchmarks/internal/bench"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/analysis"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
)

func runs(rps float64, p99s ...float64) []results.Run {
	var all []results.Run
	for round, p99 := range p99s {
		drift := 1 + float64(round)/1000
		all = append(all, results.Run{Round: round + 1, RPS: new(rps * drift), P99Ms: new(p99 * drift)})
	}
	return all
}

func steady(rps, p99 float64) []results.Run { return runs(rps, p99, p99, p99, p99, p99, p99) }

// rowWith makes a row in which both of our candidates have the given runs. Go's
// default has the better throughput, 1000, and automaxprocs the better p99, 10.
func rowWith(ours []results.Run) row {
	return row{
		title: "row", cpuLimit: 1, names: []string{goDefault, automaxprocs, automemlimit, adaptive, full},
		runs: map[string][]results.Run{
			goDefault: steady(1000, 40), automaxprocs: steady(800, 10), automemlimit: steady(2000, 1), adaptive: ours, full: ours,
		},
	}
}

func atFullLoad(ours []results.Run) row {
	r := rowWith(ours)
	r.closed, r.fullLoad = true, true
	return r
}

func TestVerdicts(t *testing.T) {
	failed := steady(1400, 5)
	failed[2].Errors = new(int64(1))
	for name, c := range map[string]struct {
		rows []row
		want [5]string // in the order of the targets
	}{
		"far ahead":            {[]row{atFullLoad(steady(1400, 6))}, [5]string{stretchGoalMet, stretchGoalMet, stretchGoalMet, stretchGoalMet, stretchGoalMet}},
		"ahead":                {[]row{atFullLoad(steady(1200, 9.3))}, [5]string{met, met, met, stretchGoalMet, stretchGoalMet}},
		"level":                {[]row{atFullLoad(steady(1100, 10.3))}, [5]string{met, missed, missed, met, met}},
		"behind":               {[]row{atFullLoad(steady(900, 12))}, [5]string{missed, missed, missed, missed, missed}},
		"one row lost":         {[]row{rowWith(steady(1, 20)), atFullLoad(steady(1200, 2))}, [5]string{stretchGoalMet, stretchGoalMet, met, missed, missed}},
		"one noisy row":        {[]row{rowWith(runs(1, 6, 25, 13, 8, 20, 13))}, [5]string{missed, missed, notMeasured, met, met}},
		"noise hides no loss":  {[]row{rowWith(runs(1, 4, 45, 15, 6, 30, 15)), rowWith(steady(1, 12))}, [5]string{missed, missed, notMeasured, missed, missed}},
		"three rounds":         {[]row{atFullLoad(runs(1400, 5, 5, 5))}, [5]string{tooFewRounds, tooFewRounds, tooFewRounds, tooFewRounds, tooFewRounds}},
		"a request failed":     {[]row{atFullLoad(failed)}, [5]string{invalid, invalid, invalid, invalid, invalid}},
		"ours were not chosen": {[]row{atFullLoad(nil)}, [5]string{notMeasured, notMeasured, notMeasured, notMeasured, notMeasured}},
	} {
		for i, target := range targets {
			if measured, got := target.judge(c.rows); got != c.want[i] {
				t.Errorf("%s: %s is %s at %s, want %s", name, target.title, got, measured, c.want[i])
			}
		}
	}
}

func TestMeanRatio(t *testing.T) {
	// The second row is a round behind, as after an interrupt.
	rows := []row{rowWith(steady(1, 40)), rowWith(runs(1, 5, 5, 5, 5, 5)), rowWith(steady(1, 40))}
	e := meanRatio(rows, full, analysis.P99)
	if math.Abs(e.Value-2) > 0.01 || e.Low > e.Value || e.High < e.Value || e.High-e.Low > 0.02 {
		t.Errorf("the geometric mean of 4, 0.5 and 4 is %+v, want 2 with a narrow interval", e)
	}
}

func TestTables(t *testing.T) {
	r := atFullLoad(steady(1200, 8))
	r.names, r.runs[twin] = append(r.names, twin), steady(1200, 8.8)
	var page bench.Markdown
	writeCPULimit(&page, []row{r})
	for _, want := range []string{
		"| row | automaxprocs | 0.80 (0.80–0.80) | 0.80 (0.80–0.80) | 1.10 (1.10–1.10) |",
		"| row | default | 1.20 (1.20–1.20) | 1.20 (1.20–1.20) | 1.00 (1.00–1.00) |",
		"| Adaptive mode and heap budget: throughput at full load | ≥ 1.15 | ≥ 1.3 | 1.20 (1.20–1.20) | met |",
	} {
		if !strings.Contains(page.String(), want) {
			t.Errorf("want %s in\n%s", want, &page)
		}
	}
}
