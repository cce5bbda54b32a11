package analysis

import (
	"fmt"
	"math"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
)

const (
	// keptThroughput is the share of the best throughput that a candidate must
	// keep to win on another figure.
	keptThroughput = 0.9
	// guardShare is the part of alpha that such a goal spends on testing
	// throughput, which is the steadier figure and needs less.
	guardShare = 0.2

	// A candidate's share of failed requests may be errorFactor times the
	// lowest share, plus errorSlack: a tenth of what could decide a p99.
	errorSlack  = 0.001
	errorFactor = 1.25
	// maxErrors is the share above which figures describe failure, not service.
	maxErrors = 0.05
)

// judge gives each candidate its standing, and the load its verdict.
func (l *Load) judge() {
	ran := filter(l.Candidates, func(c *Candidate) bool { return c.attempts() > 0 })
	sound, failing := splitByFaults(ran)
	sound = filter(sound, func(c *Candidate) bool { return len(c.sample(l.Goal)) >= MinRounds })
	l.Broken = len(ran) > 0 && !slices.ContainsFunc(ran, func(c *Candidate) bool { return c.Standing != SetAside })
	if len(sound) == 0 || len(sound)+len(l.with(SetAside)) < 2 {
		l.Headline, l.Reasons = noWinner, []string{l.whyUnjudged()}
		return
	}
	for _, c := range sound {
		c.Standing = Unbeaten
	}
	for _, c := range failing {
		c.Standing = Beaten
	}

	// Any pair could raise a false alarm, so they share alpha (Bonferroni).
	chance := alpha / float64(len(ran)*(len(ran)-1)/2)
	if l.Kind != results.Batch && l.Goal != Throughput {
		guardThroughput(sound, chance*guardShare)
		chance *= 1 - guardShare
	}
	differ := l.compare(sound, chance)
	if differ || len(l.with(Beaten)) > 0 {
		l.Winner = l.with(Unbeaten)[0]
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

// splitByFaults sets aside the candidates that fail more than the others, since
// failing is quick. It returns the rest, and those that fail in half of their
// runs or more: one bad run could be the machine's doing.
func splitByFaults(ran []*Candidate) (sound, failing []*Candidate) {
	leastErrors, leastFailed := 1.0, 1.0
	for _, c := range ran {
		leastFailed = min(leastFailed, c.failedShare())
		if len(c.Runs) > 0 {
			leastErrors = min(leastErrors, share(c.Errors, c.Requests))
		}
	}
	allowed := min(leastErrors*errorFactor+errorSlack, maxErrors)
	for _, c := range ran {
		switch errs := share(c.Errors, c.Requests); {
		case c.failedShare() > leastFailed || c.failedShare() >= 0.5:
			c.Why = fmt.Sprintf("failed in %d of %d runs", len(c.Failures), c.attempts())
		case errs > allowed:
			c.Why = fmt.Sprintf("failed %s%% of its requests", Number(100*errs))
		default:
			sound = append(sound, c)
			continue
		}
		c.Standing = SetAside
		if c.attempts() >= MinRounds && 2*c.badRuns(allowed) >= c.attempts() {
			failing = append(failing, c)
		}
	}
	return sound, failing
}

func (c *Candidate) badRuns(allowedErrors float64) int {
	bad := slices.DeleteFunc(slices.Clone(c.Runs), func(run results.Run) bool { return share(errorCounts(run)) <= allowedErrors })
	return len(bad) + len(c.Failures)
}

// guardThroughput rules out the candidates that give up too much throughput.
// The median is enough to keep one from winning, but not to call it beaten.
func guardThroughput(sound []*Candidate, chance float64) {
	top := best(sound, Throughput)
	for _, c := range sound {
		e, ok := c.Median(Throughput)
		if !ok || e.Value >= keptThroughput*top.median(Throughput) {
			continue
		}
		c.Standing = SetAside
		if beats(top, c, Throughput, chance) {
			c.Standing = Beaten
		}
		c.Why = fmt.Sprintf("gives up %s%% of the throughput of %s (%s against %s)",
			Number(math.Round(100*(1-e.Value/top.median(Throughput)))), top.Label(), Number(e.Value), Throughput.Format(top.median(Throughput)))
	}
}

// compare marks every candidate that a contender beats on the goal. It reports
// whether any two differ, which they may although the better is no contender.
func (l *Load) compare(sound []*Candidate, chance float64) (differ bool) {
	contenders := l.with(Unbeaten)
	for _, c := range l.Candidates {
		victors := filter(sound, func(rival *Candidate) bool { return beats(rival, c, l.Goal, chance) })
		differ = differ || len(victors) > 0
		victor := best(filter(victors, func(v *Candidate) bool { return slices.Contains(contenders, v) }), l.Goal)
		if victor != nil && c.Standing != Beaten {
			c.Standing = Beaten
			c.Why = fmt.Sprintf("has a worse %s than %s: %s", l.Goal.Name, victor.Label(), against(c, victor, l.Goal))
		}
	}
	return differ
}

// beats reports whether a is clearly better than b.
func beats(a, b *Candidate, f *Figure, chance float64) bool {
	// The first test is only quicker.
	return f.better(a.median(f), b.median(f)) && Compare(a, b, f, Test{Chance: chance}).Outcome == Better
}
