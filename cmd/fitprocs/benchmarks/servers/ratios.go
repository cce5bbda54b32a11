package main

import (
	"math"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/benchmarks/internal/bench"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/analysis"
)

// baseline returns whichever of Go's default and automaxprocs has the better median
// of a figure, or "" if neither ran.
func (r row) baseline(f *analysis.Figure) string {
	baseline, best := "", 0.0
	for _, name := range []string{goDefault, automaxprocs} {
		if values := r.values(name, f); len(values) > 0 {
			if median := bench.Median(values); baseline == "" || median > best == f.HigherIsBetter {
				baseline, best = name, median
			}
		}
	}
	return baseline
}

// ratioInputs returns a candidate's figures and those that they are divided by: the
// baseline's or, for the twin, those of full.
func (r row) ratioInputs(name string, f *analysis.Figure) (own, other []float64) {
	if name == twin {
		return r.values(twin, f), r.values(full, f)
	}
	return r.values(name, f), r.values(r.baseline(f), f)
}

func (r row) ratio(name string, f *analysis.Figure) analysis.Estimate {
	return bench.Ratio(r.ratioInputs(name, f))
}

// meanRatio is the geometric mean of the rows' ratios. For its interval, each
// round that every row has gives one sample: its geometric mean over the rows.
func meanRatio(rows []row, name string, f *analysis.Figure) analysis.Estimate {
	value, root := 1.0, 1/float64(len(rows))
	var ownMeans, otherMeans []float64
	for i, r := range rows {
		own, other := r.ratioInputs(name, f)
		value *= math.Pow(bench.Ratio(own, other).Value, root)
		rounds := min(len(own), len(other))
		if i == 0 {
			ownMeans, otherMeans = slices.Repeat([]float64{1}, rounds), slices.Repeat([]float64{1}, rounds)
		}
		rounds = min(rounds, len(ownMeans))
		ownMeans, otherMeans = ownMeans[:rounds], otherMeans[:rounds]
		for round := range rounds {
			ownMeans[round] *= math.Pow(own[round], root)
			otherMeans[round] *= math.Pow(other[round], root)
		}
	}
	e := bench.Ratio(ownMeans, otherMeans)
	if !e.Bounded() {
		return analysis.Estimate{Value: value, Low: e.Low, High: e.High}
	}
	return analysis.Estimate{Value: value, Low: min(value, e.Low), High: max(value, e.High)}
}
