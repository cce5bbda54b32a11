package main

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/benchmarks/internal/bench"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
)

// The targets.
const (
	maxP99Ratio        = 1.15
	minThroughputRatio = 0.97
	// A fixed value competes on latency only with this share of the best throughput.
	eligibleThroughput = 0.9
)

// samples holds one candidate's figures, by round.
type samples struct{ rps, p99, throttled []float64 }

type row struct {
	title string
	names []string
	runs  map[string]*samples
}

func rowsOf(l load, saved *results.Results) []row {
	runs := slices.Clone(saved.Runs)
	slices.SortStableFunc(runs, func(a, b results.Run) int { return a.Round - b.Round })
	var rows []row
	for _, spec := range saved.Plan.Loads {
		r := row{title: l.title, runs: map[string]*samples{}}
		if len(saved.Plan.Loads) > 1 {
			r.title += map[results.Kind]string{results.Open: ": the bursts", results.Closed: ": full load"}[spec.Kind]
		}
		for _, c := range saved.Plan.Candidates {
			r.names, r.runs[c.Name] = append(r.names, c.Name), &samples{}
		}
		for _, run := range runs {
			if run.Load != spec.Name {
				continue
			}
			s, throttled := r.runs[run.Candidate], math.NaN()
			if t := run.Throttling; t != nil {
				throttled = float64(t.ThrottledPeriods) / float64(t.Periods)
			}
			s.rps, s.p99, s.throttled = append(s.rps, *run.RPS), append(s.p99, *run.P99Ms), append(s.throttled, throttled)
		}
		rows = append(rows, r)
	}
	return rows
}

// best returns the fixed choices with the best throughput, and with the best
// p99 among those that come close to it.
func (r row) best() (bestThroughput, bestP99 string) {
	fixed := slices.DeleteFunc(slices.Clone(r.names), func(name string) bool { return name == "adaptive" || name == "twin" })
	for _, name := range fixed {
		if bestThroughput == "" || bench.Median(r.runs[name].rps) > bench.Median(r.runs[bestThroughput].rps) {
			bestThroughput = name
		}
	}
	bestP99 = bestThroughput
	for _, name := range fixed {
		s := r.runs[name]
		if bench.Median(s.rps) >= eligibleThroughput*bench.Median(r.runs[bestThroughput].rps) && bench.Median(s.p99) < bench.Median(r.runs[bestP99].p99) {
			bestP99 = name
		}
	}
	return bestThroughput, bestP99
}

func writeTables(w io.Writer, rows []row) error {
	var page bench.Markdown
	page.Table(append([]string{"Requests/s, p99 ms"}, rows[0].names...)...)
	for _, r := range rows {
		cells := []string{r.title}
		for _, name := range r.names {
			cells = append(cells, fmt.Sprintf("%.0f, %.1f", bench.Median(r.runs[name].rps), bench.Median(r.runs[name].p99)))
		}
		page.Row(cells...)
	}

	page.Table("Adaptive mode divided by the best fixed value", "Fixed value with the best p99", "p99 ratio", "Throughput ratio", "Noise: p99 ratio of two identical candidates", "Periods throttled", "Target")
	logSum := 0.0
	for _, r := range rows {
		bestThroughput, bestP99 := r.best()
		own, twin := r.runs["adaptive"], r.runs["twin"]
		if own == nil || bestThroughput == "" {
			return fmt.Errorf("--procs must include adaptive and a fixed value, but has only %v", r.names)
		}
		p99, rps := bench.Ratio(own.p99, r.runs[bestP99].p99), bench.Ratio(own.rps, r.runs[bestThroughput].rps)
		control, verdict := "not run", "met"
		if twin != nil {
			control = bench.FormatRatio(bench.Ratio(twin.p99, own.p99))
		}
		switch {
		case !p99.Bounded():
			verdict = "too few rounds"
		case p99.Low > maxP99Ratio || rps.High < minThroughputRatio:
			verdict = "**missed**"
		}
		logSum += math.Log(p99.Value)
		page.Row(r.title, bestP99, bench.FormatRatio(p99), bench.FormatRatio(rps), control, fmt.Sprintf("%.0f%%", 100*bench.Median(own.throttled)), verdict)
	}
	page.Paragraph("Geometric mean of the p99 ratios: %.2f", math.Exp(logSum/float64(len(rows))))
	_, err := io.WriteString(w, page.String())
	return err
}
