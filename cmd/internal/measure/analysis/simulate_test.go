package analysis

import (
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// noise is a simulated machine. Its amounts are on a log scale.
type noise struct {
	name          string
	run           float64 // standard deviation between runs
	round         float64 // standard deviation of a drift that a round's runs share
	outlierChance float64 // chance that a run is 1.6 to 4.5 times worse
	// clear is a ratio that nobody looking at such runs would doubt.
	clear float64
}

var noiseModels = []noise{
	{"quiet", 0.03, 0, 0, 1.2},
	{"tail latency", 0.2, 0, 0, 3},
	{"drifting", 0.03, 0.2, 0, 1.3},
	{"outliers", 0.04, 0.02, 0.05, 1.5},
}

var steady = noise{run: 0.01}

func (n noise) factor(rng *rand.Rand, drift float64) float64 {
	x := drift + n.run*rng.NormFloat64()
	if rng.Float64() < n.outlierChance {
		x += 0.5 + rng.Float64()
	}
	return math.Exp(x)
}

// trueFigures is what a simulated candidate would measure without noise.
type trueFigures struct{ rps, p99 float64 }

// simulate makes a full-load sweep of candidates 1, 2, 3 and so on.
func simulate(seed uint64, n noise, goal results.Goal, rounds int, truths ...trueFigures) *results.Results {
	rng := rand.New(rand.NewPCG(seed, 1))
	r := &results.Results{
		Machine: results.Machine{CPUs: 8, GeneratorCPUs: "6-7"},
		Plan: results.Plan{CPUs: 1, Goal: goal, Rounds: rounds,
			Loads: []results.LoadSpec{{Name: "load", Kind: results.Closed}}},
	}
	for i := range truths {
		r.Plan.Candidates = append(r.Plan.Candidates, results.Candidate{Name: strconv.Itoa(i + 1), GOMAXPROCS: i + 1})
	}
	for round := 1; round <= rounds; round++ {
		drift := n.round * rng.NormFloat64()
		for i, t := range truths {
			r.Runs = append(r.Runs, results.Run{
				Candidate: strconv.Itoa(i + 1), Load: "load", Round: round,
				ElapsedS: new(10.0), Requests: new(int64(10_000)), Errors: new(int64(0)),
				RPS: new(t.rps / n.factor(rng, drift)), P99Ms: new(t.p99 * n.factor(rng, drift)),
			})
		}
	}
	return r
}

// edit changes the runs of one candidate, or of all for "".
func edit(r *results.Results, candidate string, change func(*results.Run)) *results.Results {
	for i := range r.Runs {
		if candidate == "" || r.Runs[i].Candidate == candidate {
			change(&r.Runs[i])
		}
	}
	return r
}

func winner(r *results.Results) string {
	l := groupRuns(r, r.Plan.Loads[0])
	if l.judge(); l.Winner == nil {
		return ""
	}
	return l.Winner.Name
}
