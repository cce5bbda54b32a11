package analysis

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// build simulates one candidate at a fixed rate, with its CPU and memory.
func build(seed uint64, n noise, rounds int, cores float64) *results.Results {
	rng := rand.New(rand.NewPCG(seed, 2))
	return edit(simulate(seed, n, results.GoalP99, rounds, trueFigures{100, 10}), "", func(run *results.Run) {
		run.RPS = new(100.0)
		run.CPUCores, run.PeakMemoryBytes = new(cores*n.factor(rng, n.round*rng.NormFloat64())), new(int64(1e8*n.factor(rng, 0)))
	})
}

func compared(t *testing.T, before, after *results.Results, tolerance float64, figures ...string) *Changes {
	t.Helper()
	c, err := CompareResults(before, after, ChangeOptions{Figures: figures, Tolerances: map[string]float64{"": tolerance}})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEqualBuildsSeldomFailAndDoubleCPUIsCaught(t *testing.T) {
	t.Parallel()
	const sweeps = 200
	for _, n := range noiseModels {
		share := func(cores, tolerance float64) (worse float64) {
			for seed := range uint64(sweeps) {
				if compared(t, build(2*seed, n, 6, 0.3), build(2*seed+1, n, 6, cores), tolerance).Outcome() == Worse {
					worse += 1.0 / sweeps
				}
			}
			return worse
		}
		strict, usual, doubled := share(0.3, 0), share(0.3, 0.05), share(0.6, 0.05)
		t.Logf("%s: equal builds fail in %.1f%% (%.1f%% with no tolerance); twice the CPU fails in %.1f%%", n.name, 100*usual, 100*strict, 100*doubled)
		if strict > alpha || doubled < 0.9 {
			t.Errorf("%s: %v of equal builds fail, and %v of those with twice the CPU", n.name, strict, doubled)
		}
	}
}

func TestOutcomesOfAChange(t *testing.T) {
	for _, c := range []struct {
		cores, tolerance float64
		n                noise
		rounds           int
		want             Outcome
	}{
		{1, 0.05, steady, 6, NoWorse}, {1.1, 0.2, steady, 6, NoWorse}, {1.1, 0.05, steady, 6, Worse}, {0.8, 0.05, steady, 6, Better},
		{1, 0.05, noise{run: 0.3}, 6, Inconclusive}, {2, 0.05, steady, 3, TooFewRuns},
	} {
		if got := compared(t, build(1, c.n, c.rounds, 1), build(2, c.n, c.rounds, c.cores), c.tolerance, "cpu").Outcome(); got != c.want {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

func TestFailingIsNoGain(t *testing.T) {
	for name, change := range map[string]func(*results.Run){
		"errors":  func(run *results.Run) { run.Errors, run.P99Ms = new(int64(300)), new(1.0) },
		"crashes": func(run *results.Run) { run.Failure = "it died" },
	} {
		if c := compared(t, build(1, steady, 6, 1), edit(build(2, steady, 6, 1), "", change), 0.05); c.Outcome() != Worse || c.Rows[0].Name != "errors" {
			t.Errorf("%s: %+v", name, c.Rows)
		}
	}
}

func TestFailuresAreJudgedLikeAnyFigure(t *testing.T) {
	withErrors := func(seed uint64, errors int64) *results.Results {
		return edit(build(seed, steady, 6, 1), "", func(run *results.Run) { run.Errors = new(errors + int64(run.Round)) })
	}
	crashing := func(rounds, crashes int) *results.Results {
		return edit(build(2, steady, rounds, 1), "", func(run *results.Run) { run.Failure = map[bool]string{true: "it died"}[run.Round <= crashes] })
	}
	for name, c := range map[string]struct {
		before, after *results.Results
		want          Outcome
	}{
		"twice the errors":     {withErrors(1, 600), withErrors(2, 1200), Worse},
		"as many errors":       {withErrors(1, 600), withErrors(2, 600), Inconclusive},
		"two crashes":          {build(1, steady, 6, 1), crashing(6, 2), Worse},
		"one crash":            {build(1, steady, 6, 1), crashing(6, 1), Inconclusive},
		"only crashes, thrice": {build(1, steady, 3, 1), crashing(3, 3), TooFewRuns},
	} {
		if got := compared(t, c.before, c.after, 0.05).Outcome(); got != c.want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestDifferencesBesideTheProgramAreWarnedOf(t *testing.T) {
	for want, change := range map[string]func(*results.Results){
		"":                    func(r *results.Results) { r.Plan.Program, r.Plan.Seed = []string{"new"}, 7 },
		"CPUs 8 and 4":        func(r *results.Results) { r.Machine.CPUs = 4 },
		"cpus, duration_s":    func(r *results.Results) { r.Plan.CPUs, r.Plan.DurationS = 2, 5 },
		"different variables": func(r *results.Results) { r.Plan.Candidates[0].Env = []string{"GOGC=800"} },
		"Only one of the two sweeps measured CPU": func(r *results.Results) { edit(r, "", func(run *results.Run) { run.CPUCores = nil }) },
		"is not applied": func(r *results.Results) { r.Plan.Loads[0].Connections = 64 },
	} {
		after := build(2, steady, 6, 1)
		change(after)
		if got := strings.Join(compared(t, build(1, steady, 6, 1), after, 0.05).Warnings, " "); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if _, err := CompareResults(build(1, steady, 6, 1), build(2, steady, 6, 1), ChangeOptions{Figures: []string{"p50"}}); err == nil {
		t.Error("a figure that was not measured passed")
	}
	if _, err := CompareResults(build(1, steady, 6, 1), edit(build(2, steady, 6, 1), "", func(run *results.Run) { run.P99Ms = nil }), ChangeOptions{}); err == nil {
		t.Error("a goal that was not measured passed")
	}
}
