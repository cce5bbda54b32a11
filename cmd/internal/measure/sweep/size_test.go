package sweep

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed/fake"
)

const cost = 5 * time.Millisecond

// sizingOf tries 1, 2 and adaptive mode at each limit, as size does by default.
func sizingOf(rate, ms float64, limits ...float64) Spec {
	s := sweepOf()
	s.CPUs, s.Loads, s.Objective = 0, []results.LoadSpec{FixedRate(rate, load.Even, 1)}, &results.Objective{Percentile: 99, Ms: ms, Errors: 0.001}
	for _, limit := range limits {
		for _, c := range []results.Candidate{{Setting: "1", GOMAXPROCS: 1}, {Setting: "2", GOMAXPROCS: 2}, {Setting: "adaptive", Env: []string{results.AdaptiveMode}}} {
			c.Name, c.CPUs = fmt.Sprint(limit, ": ", c.Setting), limit
			s.Candidates = append(s.Candidates, c)
		}
	}
	return s
}

var fourLimits = []float64{0.25, 0.5, 1, 1.5}

func answer(r *results.Results) (cpus float64, sizing *results.Sizing) {
	if sizing = analysis.Analyze(r).Sizing(); sizing.CPUs != nil {
		cpus = *sizing.CPUs
	}
	return cpus, sizing
}

func TestSizeFindsTheSmallestLimitThatHolds(t *testing.T) {
	for rate, want := range map[float64]float64{30: 0.25, 70: 0.5, 140: 1, 220: 1.5, 600: 0} {
		model := service(cost, 0.05, 1)
		got, sizing := answer(run(t, sizingOf(rate, 100, fourLimits...), &fake.Testbed{Model: model.Model}))
		if got != want {
			t.Errorf("at %v a second: %s", rate, sizing.Reason)
		}
		if want == 0 {
			if sizing.Candidate != nil || !strings.HasPrefix(sizing.Reason, "No CPU limit keeps p99 within 100 ms at 600") {
				t.Errorf("%+v", sizing)
			}
			continue
		}
		// The model's p99 reaches 100 ms at 85% of the limit.
		if edge := 0.85 * want / cost.Seconds(); *sizing.HeldAtRate > 1.02*edge || *sizing.MissedAtRate < 0.98*edge || *sizing.MissedAtRate > 1.2**sizing.HeldAtRate || *sizing.PeakMemoryBytes != 40<<20 {
			t.Errorf("it stops holding at %v a second, but: %s", edge, sizing.Reason)
		}
	}
}

func TestSizeClaimsOnlyARateThatWasSent(t *testing.T) {
	s := sizingOf(40, 100, 1)
	s.Loads[0].Arrivals = "poisson"
	model := func(_ testbed.Launch, spec results.LoadSpec) fake.Figures {
		return fake.Figures{RPS: min(spec.Rate, 60), P99Ms: 5, Cores: 0.5}
	}
	if _, sizing := answer(run(t, s, &fake.Testbed{Model: model})); math.Round(*sizing.HeldAtRate) != 60 {
		t.Errorf("no run sent over 60 a second, but: %s", sizing.Reason)
	}
}

func TestSizeRaisesGOMAXPROCSOnlyForAClearGain(t *testing.T) {
	for want, p99At2 := range map[string][]float64{"1": {9, 10.5, 9.4, 9.8}, "2": {5, 5.2, 5.1, 4.9}} {
		p99s, runs := map[int][]float64{1: {10, 9.5, 10.4, 10.1}, 2: p99At2}, map[int]int{}
		model := func(l testbed.Launch, spec results.LoadSpec) fake.Figures {
			runs[l.Procs]++
			return fake.Figures{RPS: spec.Rate, P99Ms: p99s[max(1, l.Procs)][runs[l.Procs]%4], Cores: 0.3}
		}
		if _, sizing := answer(run(t, sizingOf(70, 100, 1), &fake.Testbed{Model: model})); *sizing.Candidate != want {
			t.Errorf("want GOMAXPROCS=%s: %s", want, sizing.Reason)
		}
	}
}

// The worst case has a limit that only just misses, where only the statistics can tell.
func TestSizeSeldomRecommendsALimitThatDoesNotHold(t *testing.T) {
	const searches = 200
	for _, noise := range []float64{0.03, 0.2, 0.5} {
		for name, slack := range map[string]float64{"misses by 1%": 0.99, "misses by 20%": 1 / 1.2, "holds twice over": 2} {
			wrong, right := 0, 0
			for seed := range uint64(searches) {
				model := service(cost, noise, seed)
				objective := slack * model.TypicalP99Ms(testbed.Launch{Limits: testbed.Limits{CPUs: 0.5}}, 70)
				switch got, _ := answer(run(t, sizingOf(70, objective, fourLimits...), &fake.Testbed{Model: model.Model})); {
				case got > 0 && model.TypicalP99Ms(testbed.Launch{Limits: testbed.Limits{CPUs: got}}, 70) > objective:
					wrong++
				case got == 0.5 || got == 1 && slack < 1:
					right++
				}
			}
			t.Logf("noise %v, 0.5 CPU %s: %.1f%% do not hold, and %.1f%% are the smallest that does", noise, name, 100*float64(wrong)/searches, 100*float64(right)/searches)
			if wrong*20 > searches || noise <= 0.2 && right*10 < searches*9 {
				t.Errorf("noise %v, 0.5 CPU %s: %d wrong and %d right of %d", noise, name, wrong, right, searches)
			}
		}
	}
}

func TestSizeExplainsWhyNoLimitHolds(t *testing.T) {
	for want, figures := range map[string]fake.Figures{
		"No answer: the load generator was the bottleneck": {RPS: 70, P99Ms: 300, Cores: 0.3, GeneratorLagMs: 250},
		"Raise --connections":                              {RPS: 30, P99Ms: 300, Cores: 0.3, Queued: true},
		"more CPU is unlikely to help":                     {RPS: 70, P99Ms: 300, Cores: 0.3},
		"failed 2% of its requests":                        {RPS: 70, P99Ms: 3, Cores: 0.3, ErrorShare: 0.02},
		"failed 20% of its requests":                       {RPS: 70, P99Ms: 3, Cores: 0.3, ErrorShare: 0.2, GeneratorLagMs: 2.5},
		"used all of its CPU limit":                        {RPS: 70, P99Ms: 3, Cores: 1.49},
	} {
		bed := &fake.Testbed{Model: func(testbed.Launch, results.LoadSpec) fake.Figures { return figures }}
		if got, sizing := answer(run(t, sizingOf(70, 100, fourLimits...), bed)); got != 0 || !strings.Contains(sizing.Reason, want) {
			t.Errorf("%q lacks %q", sizing.Reason, want)
		}
	}
}

func TestSizeTakesACrashForAResultOnlyOnceTheProgramHasWorked(t *testing.T) {
	below := func(limit float64) *fake.Testbed {
		return &fake.Testbed{Model: func(l testbed.Launch, spec results.LoadSpec) fake.Figures {
			if l.CPUs < limit {
				return fake.Figures{Crash: errors.New("out of memory")}
			}
			return service(cost, 0, 1).Model(l, spec)
		}}
	}
	if got, sizing := answer(run(t, sizingOf(30, 100, fourLimits...), below(1))); got != 1 || !strings.Contains(sizing.Reason, "out of memory") {
		t.Error(sizing.Reason)
	}
	if r, err := Run(t.Context(), sizingOf(30, 100, fourLimits...), below(9)); err == nil || len(r.Runs) > 0 {
		t.Errorf("%d runs, %v", len(r.Runs), err)
	}
}

func TestSizeDoesNotTakeAnOutageForALimit(t *testing.T) {
	failingAt := func(fails func(start int) bool) *fake.Testbed {
		bed := &fake.Testbed{}
		bed.Model = func(l testbed.Launch, spec results.LoadSpec) fake.Figures {
			if fails(len(bed.Launches)) {
				return fake.Figures{Crash: errors.New("no database")}
			}
			return service(cost, 0, 1).Model(l, spec)
		}
		return bed
	}
	s := sizingOf(30, 100, fourLimits...)
	s.Candidates = slices.DeleteFunc(s.Candidates, func(c results.Candidate) bool { return c.GOMAXPROCS != 1 })
	if got, sizing := answer(run(t, s, failingAt(func(start int) bool { return start == 2 }))); got != 0.25 {
		t.Errorf("after one bad start: %s", sizing.Reason)
	}
	if r, err := Run(t.Context(), s, failingAt(func(start int) bool { return start > 1 })); err == nil || len(r.Runs) != 1 {
		t.Errorf("during an outage: %d runs, %v", len(r.Runs), err)
	}
}

func TestSizeTriesAdaptiveModeOnlyWithTheLibrary(t *testing.T) {
	bed := &fake.Testbed{Model: service(cost, 0.05, 1).Model, Live: func(l testbed.Launch) *results.Live { return &results.Live{GOMAXPROCS: l.Procs} }}
	got, _ := answer(run(t, sizingOf(70, 100, fourLimits...), bed))
	if got != 0.5 || slices.ContainsFunc(bed.Launches, func(l testbed.Launch) bool { return l.Procs == 0 }) {
		t.Errorf("the answer is %v, from %+v", got, bed.Launches)
	}
}

func TestASearchCanBeResumedAfterAnyRun(t *testing.T) {
	noiseless := func() *fake.Testbed { return &fake.Testbed{Model: service(cost, 0, 1).Model} }
	s := sizingOf(70, 100, fourLimits...)
	whole := run(t, s, noiseless())
	_, want := answer(whole)
	for after := 1; after < len(whole.Runs)+len(whole.RateRuns); after++ {
		resumed := s
		resumed.Earlier = interrupted(t, s, noiseless(), after)
		if warnings := analysis.Analyze(resumed.Earlier).Warnings; len(warnings) == 0 || warnings[0].Code != "incomplete" {
			t.Errorf("after %d runs, the warnings are %v", after, warnings)
		}
		if _, got := answer(run(t, resumed, noiseless())); got.Reason != want.Reason {
			t.Errorf("after %d runs: %s", after, got.Reason)
		}
	}
}

// BenchmarkSizeRuns counts the runs of searches, those for the highest rate included,
// against every setting at every limit in every round. Use -benchtime 1000x.
func BenchmarkSizeRuns(b *testing.B) {
	for _, limits := range [][]float64{fourLimits, {0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2}} {
		for _, noise := range []float64{0.05, 0.2} {
			b.Run(strconv.Itoa(len(limits))+" limits, noise "+fmt.Sprint(noise), func(b *testing.B) {
				random := rand.New(rand.NewPCG(1, 1))
				var sum, worst float64
				for b.Loop() {
					s, bed := sizingOf(20*math.Pow(20, random.Float64()), 100, limits...), &fake.Testbed{Model: service(cost, noise, random.Uint64()).Model}
					run(b, s, bed)
					share := float64(len(bed.Launches)) / float64(len(s.Candidates)*s.Rounds)
					sum, worst = sum+share, max(worst, share)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(sum/float64(b.N), "mean-of-grid")
				b.ReportMetric(worst, "worst-of-grid")
			})
		}
	}
}
