package main

import (
	"math"
	"math/rand/v2"
	"testing"
)

// simulate returns rows of the main suite. Each run has a speed of its own, which all its
// loads share, and the whole machine changes speed from round to round. p99Of gives each
// candidate's true p99 under a load.
func simulate(rng *rand.Rand, count int, noise float64, p99Of func(candidate, load) float64) []row {
	s, saved := suites[0], rounds{}
	for _, c := range s.scenarios {
		for range count {
			r, machine := round{}, math.Exp(rng.NormFloat64())
			for _, who := range s.candidates {
				r[who.name] = run{}
				slowness := machine * math.Exp(noise*rng.NormFloat64())
				for _, l := range c.loads {
					ms := slowness * p99Of(who, l)
					r[who.name][l.name] = figures{P50: ms / 2, P99: ms, Throughput: 1000 / ms, CPU: ms, PeakMiB: 50}
				}
			}
			saved[c.String()] = append(saved[c.String()], r)
		}
	}
	return s.rows(saved)
}

func heapBudgetAt(factor float64) func(candidate, load) float64 {
	return func(c candidate, _ load) float64 {
		if c.name == heapBudget.name {
			return factor
		}
		return 1
	}
}

func TestTheIntervalHoldsTheTruth19TimesIn20(t *testing.T) {
	rng, hits := rand.New(rand.NewPCG(1, 1)), 0
	const trials, truth = 1000, 0.7
	for range trials {
		r, _ := meanRatio(simulate(rng, 4, 0.2, heapBudgetAt(truth)), heapBudget.name, againstAutomaxprocs, p99)
		if r.Low < truth && truth < r.High {
			hits++
		}
	}
	if hits < 930 || hits > 980 {
		t.Errorf("%d of %d intervals held it", hits, trials)
	}
}

func TestMoreRoundsNarrowTheIntervalWhateverTheMachineDoes(t *testing.T) {
	spread := func(rounds int) float64 {
		return widestSpread(simulate(rand.New(rand.NewPCG(2, 2)), rounds, 0.15, heapBudgetAt(1)))
	}
	if one, few, many := spread(1), spread(4), spread(30); !math.IsInf(one, 1) || few < 0.08 || many > 0.08 {
		t.Errorf("after 1, 4 and 30 rounds the spread is %v, %v and %v", one, few, many)
	}
}

func TestTheBetterPeerIsChosenInEachRow(t *testing.T) {
	rows := simulate(rand.New(rand.NewPCG(3, 3)), 2, 0, func(c candidate, l load) float64 {
		switch {
		case c.name == goDefault.name && l == bursts:
			return 1.0 / 16
		case c.name == goDefault.name:
			return 5
		}
		return 1
	})
	for f, want := range map[*figure]float64{p99: 2, throughput: 1} { // only full load counts for throughput
		if r, ok := meanRatio(rows, auto.name, againstBetterPeer, f); !ok || math.Abs(r.Value-want) > 1e-9 {
			t.Errorf("%s: %v, want %v", f.title, r, want)
		}
	}
	if _, ok := meanRatio(rows, "absent", againstBetterPeer, p99); ok {
		t.Error("a candidate that never ran has a ratio")
	}
}
