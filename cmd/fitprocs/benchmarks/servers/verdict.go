package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/benchmarks/internal/bench"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/analysis"
)

// targetCPULimit is the CPU limit for which the targets were set.
const targetCPULimit = 1

// A target bounds a candidate's ratio to the better of Go and automaxprocs.
type target struct {
	title, candidate      string
	figure                *analysis.Figure
	required, stretchGoal float64
	// eachRow bounds every row, and not their geometric mean. A row then misses
	// only if its whole interval does, since one among many will be high by chance.
	eachRow bool
}

var targets = []target{
	{title: "Adaptive mode alone: p99, geometric mean", candidate: adaptive, figure: analysis.P99, required: 1.05, stretchGoal: 0.9},
	{title: "Adaptive mode and heap budget: p99, geometric mean", candidate: full, figure: analysis.P99, required: 0.95, stretchGoal: 0.7},
	{title: "Adaptive mode and heap budget: throughput at full load", candidate: full, figure: analysis.Throughput, required: 1.15, stretchGoal: 1.3},
	{title: "Adaptive mode alone: p99 in any one row", candidate: adaptive, figure: analysis.P99, required: 1.15, stretchGoal: 1, eachRow: true},
	{title: "Adaptive mode and heap budget: p99 in any one row", candidate: full, figure: analysis.P99, required: 1.15, stretchGoal: 1, eachRow: true},
}

// The verdicts.
const (
	stretchGoalMet = "met, with the stretch goal"
	met            = "met"
	missed         = "**missed**"
	tooFewRounds   = "too few rounds"
	notMeasured    = "not measured"
	invalid        = "**invalid: requests failed**"
)

func (t target) bound(ratio float64) string {
	if t.figure.HigherIsBetter {
		return fmt.Sprintf("≥ %v", ratio)
	}
	return fmt.Sprintf("≤ %v", ratio)
}

func (t target) within(ratio, bound float64) bool {
	if t.figure.HigherIsBetter {
		return ratio >= bound
	}
	return ratio <= bound
}

// judge returns the ratio that decides the target, and the verdict.
func (t target) judge(rows []row) (measured, verdict string) {
	rows = only(rows, func(r row) bool {
		return len(r.runs[t.candidate]) > 0 && r.baseline(t.figure) != "" && (r.fullLoad || t.figure != analysis.Throughput)
	})
	if len(rows) == 0 {
		return "", notMeasured
	}
	ratio := func(r row) analysis.Estimate { return r.ratio(t.candidate, t.figure) }
	e := meanRatio(rows, t.candidate, t.figure)
	measured, holds, enough := bench.FormatRatio(e), t.within(e.Value, t.required), e.Bounded()
	if t.eachRow {
		over := only(rows, func(r row) bool { return ratio(r).Low > t.required })
		if holds = len(over) == 0; holds {
			over = rows
		}
		worst := slices.MaxFunc(over, func(a, b row) int { return cmp.Compare(ratio(a).Value, ratio(b).Value) })
		e = ratio(worst)
		measured = bench.FormatRatio(e) + ": " + worst.title
	}
	switch {
	case len(failures(rows)) > 0:
		return measured, invalid
	case !enough:
		return measured, tooFewRounds
	case !holds:
		return measured, missed
	case t.within(e.Value, t.stretchGoal):
		return measured, stretchGoalMet
	}
	return measured, met
}

// failures describes each run in which a request failed.
func failures(rows []row) []string {
	var all []string
	for _, r := range rows {
		for _, name := range r.names {
			for _, run := range r.runs[name] {
				if run.Errors != nil && *run.Errors > 0 {
					all = append(all, fmt.Sprintf("%s, CPU limit %v, %s, round %d: %d failed, the first with %q", r.title, r.cpuLimit, name, run.Round, *run.Errors, run.FirstError))
				}
			}
		}
	}
	return all
}
