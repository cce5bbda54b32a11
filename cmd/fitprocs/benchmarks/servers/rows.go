package main

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/analysis"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
)

// A row is one server under one load and CPU limit.
type row struct {
	title    string
	cpuLimit float64
	closed   bool // no fixed rate, so the throughput depends on the server
	// fullLoad is false for an alternating load, even for its turns at full load.
	fullLoad bool
	names    []string
	runs     map[string][]results.Run // by candidate, in the order of the rounds
}

var cpuPerRequest = &analysis.Figure{Of: func(r results.Run) *float64 {
	if r.CPUCores == nil || r.ElapsedS == nil || r.Requests == nil {
		return nil
	}
	return new(1000 * *r.CPUCores * *r.ElapsedS / float64(*r.Requests))
}}

// values returns a candidate's figure in each round.
func (r row) values(name string, f *analysis.Figure) []float64 {
	var values []float64
	for _, run := range r.runs[name] {
		if v := f.Of(run); v != nil {
			values = append(values, *v)
		}
	}
	return values
}

// savedRows returns the rows that have a whole round, and one of their sweeps.
func (p *plan) savedRows() (rows []row, example *results.Results, err error) {
	for _, c := range p.scenarios {
		saved, err := results.Load(p.scenarioDir(c))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, nil, err
		}
		rows, example = append(rows, rowsOf(c, saved)...), saved
	}
	return slices.DeleteFunc(rows, func(r row) bool { return len(r.runs) < len(r.names) }), example, nil
}

func rowsOf(c scenario, saved *results.Results) []row {
	var rows []row
	for _, spec := range saved.Plan.Loads {
		r := row{
			title: c.server.name + ", " + c.load.title, cpuLimit: c.cpuLimit,
			closed: spec.Kind == results.Closed, fullLoad: c.load == fullLoad, runs: map[string][]results.Run{},
		}
		if c.load.alternates {
			r.title += map[results.Kind]string{results.Open: ": the bursts", results.Closed: ": full load"}[spec.Kind]
		}
		for _, planned := range saved.Plan.Candidates {
			r.names = append(r.names, planned.Name)
		}
		for _, run := range saved.Runs {
			if run.Load == spec.Name {
				r.runs[run.Candidate] = append(r.runs[run.Candidate], run)
			}
		}
		rows = append(rows, r)
	}
	return rows
}

func only(rows []row, keep func(row) bool) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !keep(r) })
}
