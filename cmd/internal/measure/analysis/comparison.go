package analysis

import "math"

// minDifference is the smallest relative difference between medians that counts.
// Throughput at a fixed rate is so steady that 199.9 can be significantly below 200.
const minDifference = 0.01

// Outcome is the result of comparing one candidate with another on one figure.
type Outcome string

// The outcomes.
const (
	Better Outcome = "better"
	Worse  Outcome = "worse"
	// NoWorse means that it is not worse by more than the tolerance.
	NoWorse Outcome = "no worse"
	// Inconclusive means that the runs are consistent with both NoWorse and Worse.
	Inconclusive Outcome = "inconclusive"
	TooFewRuns   Outcome = "too few runs"
)

// Test says what counts as a difference.
type Test struct {
	// Tolerance is the share by which two candidates may differ and count as alike.
	Tolerance float64
	// Chance is how often two that are alike may be called different.
	Chance float64
}

// AnyDifference is the test for one comparison on its own.
var AnyDifference = Test{Chance: alpha}

// Comparison is the result of a Test.
type Comparison struct {
	Outcome Outcome
	// Ratio is of the medians. It is nil unless all values are above zero.
	Ratio *Estimate
}

// Compare compares c with base. Every verdict in fitprocs comes from it. Noise in
// timings grows in proportion to their size, so it compares logarithms when all
// values are above zero.
func Compare(c, base *Candidate, f *Figure, t Test) Comparison {
	x, y := c.sample(f), base.sample(f)
	result := Comparison{Outcome: TooFewRuns}
	if min(len(x), len(y)) == 0 {
		return result
	}
	own, theirs := c.median(f), base.median(f)
	margin := t.Tolerance * math.Abs(theirs)
	logX, okX := x.logs()
	logY, okY := y.logs()
	if okX && okY {
		x, y, margin = logX, logY, math.Log1p(t.Tolerance)
	}
	excess := difference(x, y, t.Chance)
	if okX && okY {
		result.Ratio = new(ratioWithin(own/theirs, excess))
	}
	if !excess.Bounded() {
		return result
	}
	if f.HigherIsBetter {
		excess.Low, excess.High = -excess.High, -excess.Low
	}
	// The test works on means, but reports show medians. Both must agree, or the
	// candidate with the best median could be called beaten.
	apart := math.Abs(own-theirs) > minDifference*math.Abs(min(own, theirs))
	switch {
	case excess.Low > margin && apart && f.better(theirs, own):
		result.Outcome = Worse
	case excess.High < -margin && apart && f.better(own, theirs):
		result.Outcome = Better
	case excess.High <= margin:
		result.Outcome = NoWorse
	default:
		result.Outcome = Inconclusive
	}
	return result
}
