package demo

import (
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// simulated is a sweep at full load in which the second candidate has factor times
// the first's p99 and throughput, give or take 2%.
func simulated(factor float64, throttledPeriods int64) *analysis.Sweep {
	r := &results.Results{Plan: results.Plan{
		Candidates: []results.Candidate{{Name: "default"}, {Name: "fitprocs"}},
		Loads:      []results.LoadSpec{{Name: results.FullLoadName, Kind: results.Closed}},
		Goal:       results.GoalP99, Rounds: 6,
	}}
	for round := 1; round <= 6; round++ {
		for name, x := range map[string]float64{"default": 100, "fitprocs": factor * float64(98+4*(round%2))} {
			r.Runs = append(r.Runs, results.Run{
				Candidate: name, Load: results.FullLoadName, Round: round, RPS: &x, P99Ms: &x,
				Throttling: &results.Throttling{Periods: 10, ThrottledPeriods: throttledPeriods},
			})
		}
	}
	return analysis.Analyze(r)
}

func TestExplanationFollowsTheCounters(t *testing.T) {
	for want, got := range map[string]string{
		"throttled in 90% of periods":     explanation(simulated(1, 9), 8),
		"seldom reached its CPU limit":    explanation(simulated(1, 0), 8),
		"a higher GOMAXPROCS cannot help": explanation(simulated(1, 9), 1),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

func TestVerdictAdmitsLossesAndTies(t *testing.T) {
	failing := simulated(2, 0)
	failing.Loads[0].Candidates[1].Errors = 1
	for want, s := range map[string]*analysis.Sweep{
		"against default:\n  It is better on throughput at full load.\n  It is worse on p99 in light bursts and p99 at full load.\n": simulated(2, 0),
		"It is worse on throughput at full load.":             simulated(0.5, 0),
		"against default:\n  There is no clear difference in": simulated(1, 0),
		"No verdict": failing,
	} {
		var out strings.Builder
		if printVerdict(&out, s); !strings.Contains(out.String(), want) {
			t.Errorf("%q lacks %q", &out, want)
		}
	}
}
