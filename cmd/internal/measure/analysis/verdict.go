package analysis

import (
	"fmt"
	"math"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

const (
	// minThroughputShare is the share of the best throughput that a candidate must
	// keep to win on another figure.
	minThroughputShare = 0.9
	// throughputAlphaShare is the part of alpha spent on that test of throughput.
	// Throughput varies less than latency, so a small part is enough.
	throughputAlphaShare = 0.2

	// A candidate's share of failed requests may be up to errorFactor times the lowest
	// share of any candidate, plus errorAllowance. The allowance is a tenth of the 1%
	// of requests that decide a p99.
	errorAllowance = 0.001
	errorFactor    = 1.25
	// maxErrors is the share of failed requests above which a candidate is always
	// ruled out.
	maxErrors = 0.05
)

// judge gives each candidate its verdict, and chooses the winner if there is one.
func (l *Load) judge() {
	ran := filter(l.Candidates, func(c *Candidate) bool { return c.attempts() > 0 })
	reliable, failing := ruleOutFailing(ran)
	reliable = filter(reliable, func(c *Candidate) bool { return len(c.sample(l.Goal)) >= MinRounds })
	l.AllFailed = len(ran) > 0 && !slices.ContainsFunc(ran, func(c *Candidate) bool { return c.Verdict != RuledOut })
	if len(reliable) == 0 || len(reliable)+len(l.with(RuledOut)) < 2 {
		l.Headline, l.Reasons = noWinner, []string{l.whyUnjudged()}
		return
	}
	for _, c := range reliable {
		c.Verdict = NotBeaten
	}
	for _, c := range failing {
		c.Verdict = Beaten
	}

	// Every pair is a chance of a false alarm, so alpha is divided between them (the
	// Bonferroni correction).
	chance := alpha / float64(len(ran)*(len(ran)-1)/2)
	if l.Kind != results.Batch && l.Goal != Throughput {
		ruleOutLowThroughput(reliable, chance*throughputAlphaShare)
		chance *= 1 - throughputAlphaShare
	}
	differ := l.compare(reliable, chance)
	if differ || len(l.with(Beaten)) > 0 {
		l.Winner = l.with(NotBeaten)[0]
	}
	l.Headline, l.Reasons = l.explain()
}

func (c *Candidate) attempts() int { return len(c.Runs) + len(c.Failures) }

func (c *Candidate) failedShare() float64 { return float64(len(c.Failures)) / float64(c.attempts()) }

func share(part, whole float64) float64 {
	if part == 0 {
		return 0
	}
	return part / whole
}

// ruleOutFailing rules out the candidates that fail more than the others, because
// failed requests are quick and would make them look fast. It returns the remaining
// candidates, and those that fail in at least half of their runs. Only the latter
// count as beaten, since a single bad run may be caused by the machine.
func ruleOutFailing(ran []*Candidate) (reliable, failing []*Candidate) {
	leastErrors, leastFailed := 1.0, 1.0
	for _, c := range ran {
		leastFailed = min(leastFailed, c.failedShare())
		if len(c.Runs) > 0 {
			leastErrors = min(leastErrors, share(c.Errors, c.Requests))
		}
	}
	allowed := min(leastErrors*errorFactor+errorAllowance, maxErrors)
	for _, c := range ran {
		switch errs := share(c.Errors, c.Requests); {
		case c.failedShare() > leastFailed || c.failedShare() >= 0.5:
			c.Why = fmt.Sprintf("failed in %d of %d runs", len(c.Failures), c.attempts())
		case errs > allowed:
			c.Why = fmt.Sprintf("failed %s%% of its requests", Number(100*errs))
		default:
			reliable = append(reliable, c)
			continue
		}
		c.Verdict = RuledOut
		if c.attempts() >= MinRounds && 2*c.badRuns(allowed) >= c.attempts() {
			failing = append(failing, c)
		}
	}
	return reliable, failing
}

func (c *Candidate) badRuns(allowedErrors float64) int {
	bad := slices.DeleteFunc(slices.Clone(c.Runs), func(run results.Run) bool { return share(errorCounts(run)) <= allowedErrors })
	return len(bad) + len(c.Failures)
}

// ruleOutLowThroughput rules out the candidates that give up too much throughput. A
// low median is enough for that, but to be called beaten a candidate must also be
// significantly slower.
func ruleOutLowThroughput(reliable []*Candidate, chance float64) {
	top := best(reliable, Throughput)
	for _, c := range reliable {
		e, ok := c.Median(Throughput)
		if !ok || e.Value >= minThroughputShare*top.median(Throughput) {
			continue
		}
		c.Verdict = RuledOut
		if beats(top, c, Throughput, chance) {
			c.Verdict = Beaten
		}
		c.Why = fmt.Sprintf("gives up %s%% of the throughput of %s (%s against %s)",
			Number(math.Round(100*(1-e.Value/top.median(Throughput)))), top.Label(), Number(e.Value), Throughput.Format(top.median(Throughput)))
	}
}

// compare marks as beaten every candidate that an eligible one beats on the goal. It
// reports whether any two candidates differ, even if the better one is ruled out.
func (l *Load) compare(reliable []*Candidate, chance float64) (differ bool) {
	eligible := l.with(NotBeaten)
	for _, c := range l.Candidates {
		betterOnes := filter(reliable, func(rival *Candidate) bool { return beats(rival, c, l.Goal, chance) })
		differ = differ || len(betterOnes) > 0
		bestOther := best(filter(betterOnes, func(v *Candidate) bool { return slices.Contains(eligible, v) }), l.Goal)
		if bestOther != nil && c.Verdict != Beaten {
			c.Verdict = Beaten
			c.Why = fmt.Sprintf("has a worse %s than %s: %s", l.Goal.Name, bestOther.Label(), formatComparison(c, bestOther, l.Goal))
		}
	}
	return differ
}

// beats reports whether a is clearly better than b.
func beats(a, b *Candidate, f *Figure, chance float64) bool {
	// Comparing the medians first only saves time.
	return f.better(a.median(f), b.median(f)) && Compare(a, b, f, Test{Chance: chance}).Outcome == Better
}
