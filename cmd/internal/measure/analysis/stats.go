package analysis

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"
	"golang.org/x/perf/benchmath"
)

const (
	// alpha is the chance of a false alarm: 1 in 20, for 95% intervals.
	alpha = 0.05
	// MinRounds is the fewest samples that are compared at all. With fewer, the result
	// of a t test depends almost wholly on its assumption of normal noise.
	MinRounds = 4
	// IntervalRounds is the fewest samples that give a median a 95% interval.
	IntervalRounds = 6
)

// Estimate is a value with its 95% interval. Where there are too few samples
// for an interval, Low and High are not finite.
type Estimate struct{ Value, Low, High float64 }

// Bounded reports whether the estimate has an interval.
func (e Estimate) Bounded() bool { return !math.IsInf(e.Low, 0) && !math.IsInf(e.High, 0) }

// Times words an estimate of a ratio.
func (e Estimate) Times() string {
	if !e.Bounded() {
		return fmt.Sprintf("%.2f×", e.Value)
	}
	return fmt.Sprintf("%.2f×, 95%% interval %.2f–%.2f", e.Value, e.Low, e.High)
}

// InBrackets is like Times, for a cell of a table.
func (e Estimate) InBrackets() string {
	if !e.Bounded() {
		return fmt.Sprintf("%.2f", e.Value)
	}
	return fmt.Sprintf("%.2f (%.2f–%.2f)", e.Value, e.Low, e.High)
}

// WithoutInterval returns an estimate with no interval.
func WithoutInterval(value float64) Estimate { return Estimate{value, math.Inf(-1), math.Inf(1)} }

// Median returns the median of values, which must not be empty, with a
// distribution-free interval.
func Median(values []float64) Estimate {
	sample := benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds)
	s := benchmath.AssumeNothing.Summary(sample, 1-alpha)
	return Estimate{s.Center, s.Lo, s.Hi}
}

// Ratio returns a's median over b's, with a 95% interval if each has MinRounds
// values. Values with the same index must come from the same round. It reports
// false if a sample is empty or holds a value that is not above zero.
func Ratio(a, b []float64) (Estimate, bool) {
	return ratio(maps.Collect(slices.All(a)), maps.Collect(slices.All(b)))
}

// A sample holds one value for each round that gave one.
type sample map[int]float64

func (s sample) values() []float64 { return slices.Sorted(maps.Values(s)) }

// logs returns the logarithms of s, if it has them.
func (s sample) logs() (sample, bool) {
	logs := make(sample, len(s))
	for round, v := range s {
		if !(v > 0) {
			return nil, false
		}
		logs[round] = math.Log(v)
	}
	return logs, len(s) > 0
}

func ratio(a, b sample) (Estimate, bool) {
	logA, okA := a.logs()
	logB, okB := b.logs()
	if !okA || !okB {
		return Estimate{}, false
	}
	return ratioWithin(Median(a.values()).Value/Median(b.values()).Value, difference(logA, logB, alpha)), true
}

// ratioWithin gives a ratio the interval of the difference of its logarithms.
func ratioWithin(value float64, d Estimate) Estimate {
	if !d.Bounded() {
		return WithoutInterval(value)
	}
	// The interval is centred on a mean, so it may need widening to hold a
	// ratio of medians, which is what a reader works out from the table.
	return Estimate{value, min(value, math.Exp(d.Low)), max(value, math.Exp(d.High))}
}

// difference estimates a − b, with an interval that misses the true value with at
// most the given chance.
//
// No single t interval suits every sweep. Pairing by round cancels a drift in the
// machine's speed, trimming copes with an outlier, and Welch's is the narrowest when
// there is neither. The chance is divided between them, so all hold at once, and it
// is valid to keep the narrowest.
func difference(a, b sample, chance float64) Estimate {
	x, y := a.values(), b.values()
	best := WithoutInterval(Median(x).Value - Median(y).Value)
	if min(len(x), len(y)) < MinRounds {
		return best
	}
	// Coarse figures, such as thread counts, can repeat exactly. A variance of zero
	// would make any difference significant, so the variance of rounding is the least
	// that is used.
	step := smallestStep(slices.Concat(x, y))
	floor := step * step / 12

	methods := []mean{trimmedMean(x, 0, floor).minus(trimmedMean(y, 0, floor))}
	if min(len(x), len(y)) >= IntervalRounds {
		methods = append(methods, trimmedMean(x, len(x)/5, floor).minus(trimmedMean(y, len(y)/5, floor)))
	}
	if d := pairedDifferences(a, b); len(d) >= MinRounds {
		methods = append(methods, trimmedMean(d, 0, 2*floor))
	}
	for _, method := range methods {
		if e := method.interval(chance / float64(len(methods))); e.High-e.Low < best.High-best.Low {
			best = e
		}
	}
	return best
}

func pairedDifferences(a, b sample) []float64 {
	d := sample{}
	for round, x := range a {
		if y, ok := b[round]; ok {
			d[round] = x - y
		}
	}
	return d.values()
}

// smallestStep returns the least gap between distinct values, or zero.
func smallestStep(values []float64) float64 {
	distinct := slices.Compact(slices.Sorted(slices.Values(values)))
	var step float64
	for i := 1; i < len(distinct); i++ {
		if gap := distinct[i] - distinct[i-1]; i == 1 || gap < step {
			step = gap
		}
	}
	return step
}

// A mean comes with its squared standard error and degrees of freedom.
type mean struct{ value, variance, degreesOfFreedom float64 }

// trimmedMean leaves out cut values at each end of sorted, and takes its error
// from the Winsorized variance (Yuen, 1974), which is at least floor.
func trimmedMean(sorted []float64, cut int, floor float64) mean {
	kept := sorted[cut : len(sorted)-cut]
	clamped := make([]float64, len(sorted))
	for i, v := range sorted {
		clamped[i] = min(max(v, kept[0]), kept[len(kept)-1])
	}
	n, h := float64(len(sorted)), float64(len(kept))
	spread := max(stats.Variance(clamped), floor)
	return mean{stats.Mean(kept), spread * (n - 1) / (h * (h - 1)), h - 1}
}

// minus subtracts an independent mean, by the Welch–Satterthwaite rule.
func (m mean) minus(o mean) mean {
	total := m.variance + o.variance
	if total == 0 {
		return mean{m.value - o.value, 0, m.degreesOfFreedom + o.degreesOfFreedom}
	}
	share := m.variance / total
	return mean{m.value - o.value, total, 1 / (share*share/m.degreesOfFreedom + (1-share)*(1-share)/o.degreesOfFreedom)}
}

func (m mean) interval(chance float64) Estimate {
	half := stats.InvCDF(stats.TDist{V: m.degreesOfFreedom})(1-chance/2) * math.Sqrt(m.variance)
	return Estimate{m.value, m.value - half, m.value + half}
}
