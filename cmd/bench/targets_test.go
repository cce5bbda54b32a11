package main

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
)

func TestVerdicts(t *testing.T) {
	latency, rate := target{figure: p99, must: 0.75, aim: 0.5}, target{figure: throughput, must: 1.18, aim: 1.35}
	notAbove := target{figure: p99, must: 1.05, byInterval: true}
	for _, c := range []struct {
		target target
		ratio  analysis.Estimate
		want   string
	}{
		{latency, ratio(0.74, 2), met},
		{latency, ratio(0.76, 2), missed}, // a wide interval is no excuse
		{latency, ratio(0.5, 1.1), aimMet},
		{latency, ratio(0.1, math.Inf(1)), tooFewRounds},
		{rate, ratio(1.17, 1.1), missed},
		{rate, ratio(1.2, 1.1), met},
		{rate, ratio(1.4, 1.1), aimMet},
		{notAbove, ratio(1.1, 1.1), met},
		{notAbove, ratio(1.2, 1.1), missed},
	} {
		if got := c.target.judge(c.ratio); got != c.want {
			t.Errorf("%s %s, measured %v: %q, want %q", c.target.figure.title, c.target.bound(c.target.must), c.ratio, got, c.want)
		}
	}
}

func TestWorseThanBothPeers(t *testing.T) {
	for _, c := range []struct {
		ownP99, goP99 float64
		want          bool
	}{{2, 1, true}, {2, 4, false}, {1.01, 1, false}, {0.5, 1, false}} {
		rows := simulate(rand.New(rand.NewPCG(4, 4)), 6, 0.1, func(who candidate, l load) float64 {
			if who.name == goDefault.name {
				return c.goP99
			}
			return heapBudgetAt(c.ownP99)(who, l)
		})
		for _, f := range []*figure{p99, throughput} {
			if got := isWorseThanBothPeers(rows, heapBudget.name, f); got != c.want {
				t.Errorf("%+v: %s is worse: %v", c, f.title, got)
			}
		}
	}
}

// ratio has an interval from value/factor to value×factor.
func ratio(value, factor float64) analysis.Estimate {
	return analysis.Estimate{Value: value, Low: value / factor, High: value * factor}
}
