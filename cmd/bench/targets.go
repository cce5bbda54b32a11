package main

import (
	"fmt"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
)

// A target bounds a mean ratio of a suite.
type target struct {
	suite      string
	candidates []candidate
	figure     *figure
	against    baseline
	must, aim  float64 // aim is 0 if there is none
	// byInterval means that it is missed only if the whole interval is beyond the bound.
	// Otherwise the estimate decides.
	byInterval bool
}

var (
	withBudget = []candidate{heapBudget, adaptive}

	targets = []target{
		{suite: mainSuite, candidates: []candidate{heapBudget}, figure: p99, against: againstAutomaxprocs, must: 0.75, aim: 0.5},
		{suite: mainSuite, candidates: []candidate{smallHeapBudget}, figure: p99, against: againstAutomaxprocs, must: 0.9, aim: 0.7},
		{suite: mainSuite, candidates: []candidate{auto}, figure: p99, against: againstAutomaxprocs, must: 1, aim: 0.85},
		{suite: mainSuite, candidates: []candidate{auto}, figure: throughput, against: againstAutomaxprocs, must: 0.97},
		{suite: mainSuite, candidates: []candidate{adaptive}, figure: p99, against: againstBetterPeer, must: 0.85, aim: 0.6},
		{suite: mainSuite, candidates: withBudget, figure: throughput, against: againstBetterPeer, must: 1.18, aim: 1.35},
		{suite: unlimitedSuite, candidates: []candidate{heapBudget}, figure: cpu, against: againstGo, must: 0.85, aim: 0.7},
		{suite: fractionalSuite, candidates: imports, figure: p99, against: againstGo, must: 1.05, byInterval: true},
	}
)

// The verdicts.
const (
	aimMet       = "met, with the aim"
	met          = "met"
	missed       = "**missed**"
	tooFewRounds = "too few rounds"
)

func (t target) bound(ratio float64) string {
	switch {
	case ratio == 0:
		return ""
	case t.byInterval:
		return fmt.Sprint("not significantly above ", ratio)
	case t.figure.higherIsBetter:
		return fmt.Sprint("≥ ", ratio)
	}
	return fmt.Sprint("≤ ", ratio)
}

func (t target) judge(r analysis.Estimate) string {
	within := func(value, bound float64) bool { return value == bound || value > bound == t.figure.higherIsBetter }
	value := r.Value
	if t.byInterval {
		value = r.Low
	}
	switch {
	case !r.Bounded():
		return tooFewRounds
	case !within(value, t.must):
		return missed
	case t.aim > 0 && within(value, t.aim):
		return aimMet
	}
	return met
}

// isWorseThanBothPeers reports whether a candidate's mean figure over the rows is
// significantly worse than Go's, and also than that of automaxprocs.
func isWorseThanBothPeers(rows []row, candidate string, f *figure) bool {
	for _, peer := range []baseline{againstGo, againstAutomaxprocs} {
		r, ok := meanRatio(rows, candidate, peer, f)
		if !ok || f.higherIsBetter && r.High >= 1 || !f.higherIsBetter && r.Low <= 1 {
			return false
		}
	}
	return true
}
