package main

import (
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
)

// A baseline is what a candidate is divided by: in each row, the best of these candidates.
type baseline struct {
	title      string
	candidates []candidate
}

var (
	againstAutomaxprocs = baseline{"automaxprocs", []candidate{automaxprocs}}
	againstGo           = baseline{"Go", []candidate{goDefault}}
	againstBetterPeer   = baseline{"the better of the two", peers}
	againstHeapBudget   = baseline{"heapbudget", []candidate{heapBudget}}
)

func (b baseline) best(r row, f *figure) string {
	best := b.candidates[0].name
	for _, name := range names(b.candidates) {
		if r.mean(name, f) > r.mean(best, f) == f.higherIsBetter {
			best = name
		}
	}
	return best
}

// meanRatio returns the geometric mean over the rows of a candidate's figure divided by the
// baseline's, or false if no row has both.
//
// Each run is set against the baseline's in the same round, which cancels slow changes in
// the machine's speed. The loads of one run share their luck, so a scenario's round gives
// one sample, however many rows it has. The interval is Welch's, over the scenarios.
func meanRatio(rows []row, candidate string, against baseline, f *figure) (analysis.Estimate, bool) {
	rows = only(rows, func(r row) bool {
		lacks := func(name string) bool { return !r.has(name) }
		return r.has(candidate) && !slices.ContainsFunc(names(against.candidates), lacks) && (r.load == fullLoad || !f.atFullLoad)
	})
	samples := map[string][]float64{}
	for _, r := range rows {
		own, other, key := r.logs(candidate, f), r.logs(against.best(r, f), f), r.scenario.String()
		if samples[key] == nil {
			samples[key] = make([]float64, len(own))
		}
		for i := range own {
			samples[key][i] += (own[i] - other[i]) / float64(len(rows))
		}
	}
	var mean, variance, uncertainty float64
	for _, sample := range samples {
		n := float64(len(sample))
		ofMean := stats.Variance(sample) / n
		mean, variance, uncertainty = mean+stats.Mean(sample), variance+ofMean, uncertainty+ofMean*ofMean/(n-1)
	}
	var half float64
	switch {
	case math.IsNaN(uncertainty): // after a single round
		half = math.Inf(1)
	case variance > 0:
		const upperTail = 0.975
		half = stats.InvCDF(stats.TDist{V: variance * variance / uncertainty})(upperTail) * math.Sqrt(variance)
	}
	return analysis.Estimate{Value: math.Exp(mean), Low: math.Exp(mean - half), High: math.Exp(mean + half)}, len(rows) > 0
}

// widestSpread returns the widest interval of the imports' mean ratios of p99 and
// throughput to automaxprocs, as a share of the ratio. It is infinite if there is none.
func widestSpread(rows []row) float64 {
	var spreads []float64
	for _, name := range names(imports) {
		for _, f := range []*figure{p99, throughput} {
			if r, ok := meanRatio(rows, name, againstAutomaxprocs, f); ok {
				spreads = append(spreads, (r.High-r.Low)/2/r.Value)
			}
		}
	}
	if len(spreads) == 0 {
		return math.Inf(1)
	}
	return slices.Max(spreads)
}
