package advise

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/e2e/advise/simulate"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

var (
	seed     = flag.Uint64("seed", 1, "of the generated services")
	services = flag.Int("services", 24, "how many to generate")
)

const round = 2 * day

// follow applies advice as its patch would.
func follow(s *simulate.Service, advice settings) {
	was := s.Settings
	s.Give(simulate.Settings{
		CPURequest: cmp.Or(advice.CPURequest, was.CPURequest), CPULimit: cmp.Or(advice.CPULimit, was.CPULimit),
		MemoryRequest: cmp.Or(advice.MemoryRequest, was.MemoryRequest), MemoryLimit: cmp.Or(advice.MemoryLimit, was.MemoryLimit),
		GOMAXPROCS: cmp.Or(advice.GOMAXPROCS, was.GOMAXPROCS), GOMEMLIMIT: cmp.Or(advice.GOMEMLIMIT, was.GOMEMLIMIT), GOGC: was.GOGC,
	})
}

// followKRR applies KRR's default rule: the peak working set plus 15%, and the 95th percentile of CPU with no limit.
func followKRR(s *simulate.Service) {
	next, cpus := s.Settings, slices.Sorted(slices.Values(s.Outcome.CPUs))
	next.MemoryLimit = math.Ceil(1.15*s.Outcome.PeakWorkingSet/mib) * mib
	next.MemoryRequest, next.CPURequest, next.CPULimit = next.MemoryLimit, cpus[len(cpus)*95/100], 0
	s.Give(next)
}

// A tally is what some services reserved, and what became of them.
type tally struct {
	bytes, cpus, collecting, short float64
	killed                         int // services
}

func tallyByKind(all []*simulate.Service) map[string]tally {
	tallies := map[string]tally{}
	for _, s := range all {
		for _, kind := range []string{simulate.KindOf(s), "all"} {
			t, o := tallies[kind], s.Outcome
			tallies[kind] = tally{t.bytes + s.MemoryRequest, t.cpus + s.CPURequest, t.collecting + o.Collecting/round.Seconds(), t.short + o.Short/round.Seconds(), t.killed + min(o.Kills, 1)}
		}
	}
	return tallies
}

func (t tally) String() string { return fmt.Sprintf("%.1f, %.1f, %d", t.bytes/gib, t.cpus, t.killed) }

// TestGeneratedServices follows the advice and KRR's rule on the same simulated services, and
// then asks again and again. With -v it prints the manual's table.
func TestGeneratedServices(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	d := newDatabase(t, simulate.Generate(*seed, *services)...)
	theirs := newDatabase(t, simulate.Generate(*seed, *services)...)
	theirs.Run(round, nil)
	before := tallyByKind(theirs.Services)
	for _, s := range theirs.Services {
		followKRR(s)
	}
	theirs.Run(round, nil)
	krr := tallyByKind(theirs.Services)

	var ours map[string]tally
	const rounds = 4
	for i := range rounds {
		prometheus := d.record(t, round).serve(t)
		if i == 1 {
			ours = tallyByKind(d.Services)
		}
		r, changed := prometheus.advise(t, "--since=48h"), 0
		prometheus.stop()
		for _, s := range d.Services {
			w := r.find(t, s.Name)
			if i == 0 {
				checkFirstAdvice(t, s, w)
			} else if o := s.Outcome; o.Kills > 0 && s.Leak == 0 || o.Kills > 0 && i == 1 || o.Short > 0.01*o.Wanted {
				t.Errorf("after %d rounds of advice, %s was killed %d times, and lacked %.1f%% of its CPU: %+v", i, s.Name, o.Kills, 100*o.Short/o.Wanted, s.Settings)
			}
			was := s.Settings
			if follow(s, w.Advice); s.Settings == was || s.Leak > 0 && i > 0 {
				continue
			}
			if changed++; i == rounds-1 {
				t.Errorf("the advice for %s has not settled: %+v", s.Name, w)
			} else if i > 0 {
				t.Logf("%s changes again: %+v", s.Name, w)
			}
		}
		t.Logf("round %d changes %d of %d services", i+1, changed, len(d.Services))
	}

	table := []string{"| GiB, CPUs, services killed | Before | KRR's rule | advise |"}
	for _, kind := range append(slices.Clone(simulate.Kinds), "all") {
		table = append(table, fmt.Sprintf("| %s | %v | %v | %v |", kind, before[kind], krr[kind], ours[kind]))
	}
	t.Logf("\n%s\nCPUs in the collector: %.2f, %.2f, %.2f", strings.Join(table, "\n"), before["all"].collecting, krr["all"].collecting, ours["all"].collecting)
	if ours["garbage"].bytes > before["garbage"].bytes/2 {
		t.Errorf("the services that are full of garbage keep %v of %v", ours["garbage"], before["garbage"])
	}
}

func checkFirstAdvice(t *testing.T, s *simulate.Service, w workload) {
	kind := simulate.KindOf(s)
	// A leak is named from 2 MiB in half of a process's life.
	leaks := s.Leak*min(cmp.Or(s.ReplacedEvery, round), round).Seconds()/2 > 3*mib
	for code, isWanted := range map[string]bool{"memory-rising": leaks, "oom-killed": s.Outcome.Kills > 0} {
		if isWanted && (!w.has(code) || w.cuts()) {
			t.Errorf("%s should have %s, and no cut: %+v", s.Name, code, w)
		}
	}
	if kind == "leaking" && !w.has("memory-rising") {
		t.Logf("%s leaks too little to be named", s.Name)
	}
	if kind == "starved" && (w.Advice.CPULimit <= s.CPULimit || w.cuts()) {
		t.Errorf("%s should get more CPU, and no cut: %+v", s.Name, w)
	}
	if kind != "leaking" && w.has("memory-rising") {
		t.Logf("%s is wrongly taken for a leak: %+v", s.Name, w.Findings)
	}
	if kind == "garbage" {
		t.Logf("%s: live %.0f MiB, seen as %.0f; limit %.0f to %.0f", s.Name, s.Live/mib, w.Use.Live/mib, s.MemoryLimit/mib, w.Advice.MemoryLimit/mib)
	}
}
