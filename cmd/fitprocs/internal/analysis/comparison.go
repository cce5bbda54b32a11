package analysis

import "math"

// minGap is the least difference between medians that counts. Throughput at a
// fixed rate is so steady that 199.9 can be significantly below 200.
const minGap = 0.01

// Outcome is how one candidate stands against another on one figure.
type Outcome string

// The outcomes.
const (
	Better Outcome = "better"
	Worse  Outcome = "worse"
	// NoWorse means that it is not worse by more than the tolerance.
	NoWorse Outcome = "no worse"
	// Unclear means that the runs allow both that and Worse.
	Unclear    Outcome = "inconclusive"
	TooFewRuns Outcome = "too few runs"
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

// Compare sets c against base. Every verdict in fitprocs rests on it. Noise in
// timings grows with their size, so it compares logarithms where it can.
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
	worseBy := difference(x, y, t.Chance)
	if okX && okY {
		result.Ratio = new(ratioWithin(own/theirs, worseBy))
	}
	if !worseBy.Bounded() {
		return result
	}
	if f.HigherIsBetter {
		worseBy.Low, worseBy.High = -worseBy.High, -worseBy.Low
	}
	// The medians must agree with the test, or the best one could lose.
	apart := math.Abs(own-theirs) > minGap*math.Abs(min(own, theirs))
	switch {
	case worseBy.Low > margin && apart && f.better(theirs, own):
		result.Outcome = Worse
	case worseBy.High < -margin && apart && f.better(own, theirs):
		result.Outcome = Better
	case worseBy.High <= margin:
		result.Outcome = NoWorse
	default:
		result.Outcome = Unclear
	}
	return result
}
