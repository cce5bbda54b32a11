package sweep

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed/fake"
)

func adoption() Spec {
	s := sweepOf()
	s.Adopt, s.Loads = true, []results.LoadSpec{FixedRate(100, "even", 1)}
	for _, name := range []string{"today", "auto", "heapbudget", "adaptive"} {
		s.Candidates = append(s.Candidates, results.Candidate{Name: name, Env: []string{"AS=" + name}})
	}
	return s
}

func TestAdoptNamesTheSimplestImportThatGains(t *testing.T) {
	type effect struct{ cpu, p99, errors float64 }
	for want, effects := range map[string]map[string]effect{
		"Adopt fitprocs/heapbudget": {"auto": {1, 1, 0}, "heapbudget": {0.8, 0.6, 0}, "adaptive": {0.8, 0.6, 0}},
		"Adopt fitprocs/adaptive":   {"auto": {1, 0.8, 0}, "heapbudget": {0.8, 0.8, 0}, "adaptive": {0.8, 0.5, 0}},
		"Adopt fitprocs/auto":       {"auto": {0.9, 1, 0}, "heapbudget": {0.7, 1.5, 0}, "adaptive": {0.5, 0.5, 0.1}},
		"No import is a clear gain": {"auto": {1, 1, 0}, "heapbudget": {0.98, 1, 0}, "adaptive": {1.2, 0.7, 0}},
	} {
		effects["today"] = effect{1, 1, 0}
		random := rand.New(rand.NewPCG(1, 2))
		model := func(l testbed.Launch, spec results.LoadSpec) fake.Figures {
			name := strings.TrimPrefix(l.Env[0], "AS=")
			e, noise, memory := effects[name], 1+0.002*random.NormFloat64(), int64(140*mib)
			if name == "today" || name == "auto" {
				memory = 40 * mib
			}
			return fake.Figures{RPS: spec.Rate, Cores: 0.5 * e.cpu * noise, P99Ms: 10 * e.p99 * noise, ErrorShare: e.errors, MemoryBytes: memory}
		}
		l := analysis.Analyze(run(t, adoption(), &fake.Testbed{Model: model})).Loads[0]
		if !strings.HasPrefix(l.Headline, want) {
			t.Errorf("want %q: %s: %q", want, l.Headline, l.Reasons)
		}
		if !strings.Contains(want, "heapbudget") {
			continue
		}
		for _, part := range []string{"With fitprocs/heapbudget, CPU per request is 20% lower (", "p99 is 40% lower (", "peak memory is 140 MiB in place of 40 MiB."} {
			if last := l.Reasons[len(l.Reasons)-1]; !strings.Contains(last, part) {
				t.Errorf("%q lacks %q", last, part)
			}
		}
	}
}

func TestAdoptRefusesAProgramWithoutTheImport(t *testing.T) {
	bed := &fake.Testbed{Model: service(cost, 0, 1).Model, Live: func(testbed.Launch) *results.Live { return &results.Live{GOMAXPROCS: 2} }}
	if _, err := Run(t.Context(), adoption(), bed); !errors.Is(err, errNoImport) {
		t.Errorf("got %v", err)
	}
}

func TestAdoptNamesAnImportThatKeepsTheProgramAlive(t *testing.T) {
	s := adoption()
	s.KeepGoing = true
	model := func(l testbed.Launch, spec results.LoadSpec) fake.Figures {
		if l.Env[0] == "AS=today" {
			return fake.Figures{Crash: errors.New("out of memory")}
		}
		return fake.Figures{RPS: spec.Rate, Cores: 0.5, P99Ms: 10}
	}
	if l := analysis.Analyze(run(t, s, &fake.Testbed{Model: model})).Loads[0]; l.Headline != "Adopt fitprocs/auto" || !strings.Contains(l.Reasons[0], "the program failed in") {
		t.Errorf("%s: %q", l.Headline, l.Reasons)
	}
}
