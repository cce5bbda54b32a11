package analysis

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

const sweeps = 400

// mostFalseAlarms is 1 in 20, plus the sampling error of so many sweeps.
const mostFalseAlarms = 0.065

func shareOfSweeps(holds func(seed uint64) bool) float64 {
	n := 0
	for seed := range uint64(sweeps) {
		if holds(seed) {
			n++
		}
	}
	return float64(n) / sweeps
}

func TestIdenticalCandidatesRarelyGetAWinner(t *testing.T) {
	for _, machine := range noiseModels {
		for _, candidates := range []int{2, 5, 8} {
			t.Run(fmt.Sprint(machine.name, "/", candidates), func(t *testing.T) {
				truths := slices.Repeat([]trueFigures{{1000, 20}}, candidates)
				got := shareOfSweeps(func(seed uint64) bool {
					goal := []results.Goal{results.GoalP99, results.GoalThroughput}[seed%2]
					return winner(simulate(seed, machine, goal, 6, truths...)) != ""
				})
				t.Logf("false winners: %.1f%%", 100*got)
				if got > mostFalseAlarms {
					t.Errorf("that is above %.1f%%", 100*mostFalseAlarms)
				}
			})
		}
	}
}

// The smallest value is recommended whenever it is not beaten, so the better
// candidate is put second.
func TestAClearDifferenceIsFound(t *testing.T) {
	for _, machine := range noiseModels {
		for _, candidates := range []int{4, 6} {
			t.Run(fmt.Sprint(machine.name, "/", candidates), func(t *testing.T) {
				truths := slices.Repeat([]trueFigures{{1000, 20}}, candidates)
				truths[1].rps *= machine.clear
				got := shareOfSweeps(func(seed uint64) bool {
					return winner(simulate(seed, machine, results.GoalThroughput, 6, truths...)) == "2"
				})
				t.Logf("a ratio of %g found: %.1f%%", machine.clear, 100*got)
				if got < 0.9 {
					t.Error("that is below 90%")
				}
			})
		}
	}
}

func TestCoarseFiguresRarelyGetAWinner(t *testing.T) {
	got := shareOfSweeps(func(seed uint64) bool {
		rng := rand.New(rand.NewPCG(seed, 2))
		r := simulate(seed, steady, results.GoalThroughput, 6, slices.Repeat([]trueFigures{{1, 1}}, 5)...)
		return winner(edit(r, "", func(run *results.Run) { run.RPS = new(float64(5 + rng.IntN(2))) })) != ""
	})
	if got > mostFalseAlarms {
		t.Errorf("figures that are 5 or 6 at random had a winner in %.1f%% of sweeps", 100*got)
	}
}

func TestRatioIntervalHoldsTheTruth(t *testing.T) {
	for _, machine := range noiseModels {
		got := shareOfSweeps(func(seed uint64) bool {
			var a, b []float64
			for pair := range slices.Chunk(simulate(seed, machine, results.GoalP99, 6, trueFigures{1, 30}, trueFigures{1, 20}).Runs, 2) {
				a, b = append(a, *pair[0].P99Ms), append(b, *pair[1].P99Ms)
			}
			e, ok := Ratio(a, b)
			return ok && e.Bounded() && e.Low <= 1.5 && 1.5 <= e.High
		})
		if got < 1-mostFalseAlarms {
			t.Errorf("%s: the interval held the true ratio in %.1f%% of sweeps", machine.name, 100*got)
		}
	}
}

func TestRatio(t *testing.T) {
	a := []float64{23, 19, 21}
	if e, ok := Ratio(a, []float64{7, 7, 7}); !ok || e.Value != 3 || e.Bounded() {
		t.Errorf("three rounds give %v, %v; want 3 with no interval", e, ok)
	}
	if !slices.Equal(a, []float64{23, 19, 21}) {
		t.Errorf("the caller's slice became %v", a)
	}
	for _, b := range [][]float64{nil, {1, 0, 1}, {-1}, {math.NaN()}} {
		if e, ok := Ratio(a, b); ok {
			t.Errorf("the ratio to %v is %v", b, e)
		}
	}
}

// Student's sleep data, for which R's t.test gives these 95% intervals.
func TestIntervalsMatchR(t *testing.T) {
	x := []float64{0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2}
	y := []float64{1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4}
	a, b := sample{}, sample{}
	for i := range x {
		a[i], b[i] = x[i], y[i]
	}
	for name, c := range map[string]struct {
		got       mean
		low, high float64
	}{
		"Welch":  {trimmedMean(a.values(), 0, 0).minus(trimmedMean(b.values(), 0, 0)), -3.3654832, 0.2054832},
		"paired": {trimmedMean(pairedDifferences(a, b), 0, 0), -2.4598858, -0.7001142},
	} {
		if e := c.got.interval(0.05); math.Abs(e.Low-c.low) > 1e-6 || math.Abs(e.High-c.high) > 1e-6 {
			t.Errorf("%s: %v, want %v to %v", name, e, c.low, c.high)
		}
	}
}

func TestMedianNeedsSixRunsForAnInterval(t *testing.T) {
	if e := Median([]float64{6, 1, 5, 2, 4, 3}); math.Abs(e.Value-3.5) > 1e-9 || e.Low != 1 || e.High != 6 {
		t.Errorf("six runs give %v", e)
	}
	if e := Median([]float64{1, 5, 2, 4, 3}); math.Abs(e.Value-3) > 1e-9 || e.Bounded() {
		t.Errorf("five runs give %v", e)
	}
}

func TestNumber(t *testing.T) {
	for v, want := range map[float64]string{0: "0", 0.02614: "0.0261", 1.5: "1.5", 99.96: "100", 734.4: "734", 44715: "44,715", -2901234: "-2,901,234"} {
		if got := Number(v); got != want {
			t.Errorf("Number(%v) = %q, want %q", v, got, want)
		}
	}
}
