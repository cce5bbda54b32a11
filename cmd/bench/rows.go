package main

import (
	"maps"
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"
)

// A figure is one of [figures].
type figure struct {
	title, format  string
	of             func(figures) float64
	higherIsBetter bool
	// atFullLoad means that it tells nothing at a fixed rate, or repeats what full load told.
	atFullLoad bool
}

var (
	p50        = &figure{title: "p50", format: "%.1f", of: func(f figures) float64 { return f.P50 }}
	p99        = &figure{title: "p99", format: "%.1f", of: func(f figures) float64 { return f.P99 }}
	throughput = &figure{title: "Throughput", format: "%.0f", of: func(f figures) float64 { return f.Throughput }, higherIsBetter: true, atFullLoad: true}
	cpu        = &figure{title: "CPU a request", format: "%.2f", of: func(f figures) float64 { return f.CPU }}
	memory     = &figure{title: "Peak memory", format: "%.0f", of: func(f figures) float64 { return f.PeakMiB }, atFullLoad: true}

	allFigures = []*figure{p50, p99, throughput, cpu, memory}
)

// A row is one scenario under one of its loads.
type row struct {
	scenario scenario
	load     load
	rounds   []round
}

// rows returns those that have been measured.
func (s suite) rows(saved rounds) []row {
	var rows []row
	for _, c := range s.scenarios {
		for _, l := range c.loads {
			rows = append(rows, row{c, l, saved[c.String()]})
		}
	}
	return only(rows, func(r row) bool { return slices.ContainsFunc(r.candidates(), r.has) })
}

// candidates returns the names of those that ran, with any of --extra last.
func (r row) candidates() []string {
	if len(r.rounds) == 0 {
		return nil
	}
	ran := slices.Sorted(maps.Keys(r.rounds[0]))
	return append(names(choose(candidates, ran)), only(ran, func(name string) bool { return !slices.Contains(names(candidates), name) })...)
}

func (r row) has(candidate string) bool {
	_, ok := r.rounds[0][candidate][r.load.name]
	return ok
}

// logs returns the logarithm of a candidate's figure in each round.
func (r row) logs(candidate string, f *figure) []float64 {
	var logs []float64
	for _, runs := range r.rounds {
		logs = append(logs, math.Log(f.of(runs[candidate][r.load.name])))
	}
	return logs
}

// mean returns the geometric mean of a candidate's figure over the rounds.
func (r row) mean(candidate string, f *figure) float64 {
	return math.Exp(stats.Mean(r.logs(candidate, f)))
}
