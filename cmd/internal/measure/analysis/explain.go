package analysis

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

const noWinner = "No clear winner"

func (l *Load) whyUnjudged() string {
	finished := slices.ContainsFunc(l.Candidates, func(c *Candidate) bool { return len(c.Runs) > 0 })
	switch {
	case l.AllFailed:
		c := l.with(RuledOut)[0]
		return fmt.Sprintf("Every candidate failed too often to be compared: %s %s. Fix the failures or lighten the load, and sweep again.", c.Label(), c.Why)
	case len(l.Candidates) == 1:
		return "There is only one candidate, so there is nothing to compare it with. Name more with --procs."
	case finished && !l.Has(l.Goal):
		return fmt.Sprintf("No run measured %s. Choose a --goal that the load generator reports.", l.Goal.Name)
	}
	return fmt.Sprintf("The sweep is too short to judge: it takes %d finished rounds to compare candidates, and %d to give each median a 95%% interval.", MinRounds, IntervalRounds)
}

// explain returns the verdict, in words, on a load whose candidates were compared.
func (l *Load) explain() (headline string, sentences []string) {
	top := best(l.with(NotBeaten), l.Goal)
	if l.Winner == nil {
		headline = noWinner
		sentences = append(sentences, l.explainTie(top))
	} else {
		headline = "Use " + l.Winner.Label()
		sentences = append(sentences, l.explainWinner(top), l.explainCost(), l.explainBeaten())
	}
	for _, c := range l.Candidates {
		// Explain any candidate that was ruled out or that looks better than the winner,
		// since a reader will wonder why it was not chosen.
		e, ok := c.Median(l.Goal)
		if c.Verdict == RuledOut || c.Verdict == Beaten && (!ok || l.Goal.better(e.Value, top.median(l.Goal))) {
			sentences = append(sentences, fmt.Sprintf("%s is ruled out: it %s.", c.Label(), c.Why))
		}
	}
	return headline, slices.DeleteFunc(sentences, func(s string) bool { return s == "" })
}

func (l *Load) explainTie(top *Candidate) string {
	text := fmt.Sprintf("No candidate is clearly beaten on %s.", l.Goal.Name)
	if worst := l.worst(l.with(NotBeaten)); worst != top {
		text += fmt.Sprintf(" The largest difference is between %s and %s: %s.", worst.Label(), top.Label(), formatComparison(worst, top, l.Goal))
	}
	if l.Kind == results.Open && l.Goal == Throughput {
		return text + " At a fixed rate, every candidate that keeps up has the same throughput, so use --goal p99 instead."
	}
	return text + " More rounds may show a difference. If they do not, this setting is not what limits the program."
}

func (l *Load) worst(candidates []*Candidate) *Candidate {
	reversed := *l.Goal
	reversed.HigherIsBetter = !reversed.HigherIsBetter
	return best(candidates, &reversed)
}

func (l *Load) explainWinner(top *Candidate) string {
	w := l.Winner
	if w != top {
		which := "the smallest value"
		if w.GOMAXPROCS == 0 {
			which = "the first candidate"
		}
		return fmt.Sprintf("It is %s whose %s is not clearly worse than the best, that of %s: %s.", which, l.Goal.Name, top.Label(), formatComparison(w, top, l.Goal))
	}
	among := ""
	if best(l.Candidates, l.Goal).median(l.Goal) != w.median(l.Goal) {
		among = " of those not ruled out"
	}
	return fmt.Sprintf("It has the best %s%s, %s.", l.Goal.Name, among, l.Goal.Format(w.median(l.Goal)))
}

func (l *Load) explainBeaten() string {
	beaten := l.with(Beaten)
	if len(beaten) == 0 {
		return ""
	}
	text := "Clearly beaten: " + list(beaten) + "."
	if worst := l.worst(beaten); worst != nil && l.Goal.better(l.Winner.median(l.Goal), worst.median(l.Goal)) {
		text += fmt.Sprintf(" With %s, %s is %s.", worst.Label(), l.Goal.Name, formatComparison(worst, l.Winner, l.Goal))
	}
	return text
}

// explainCost says what the winner loses in throughput if the goal is latency, and
// in p99 otherwise.
func (l *Load) explainCost() string {
	other := Throughput
	if l.Goal != P99 && l.Goal != P50 {
		other = P99
	}
	if _, ok := l.Winner.Median(other); !ok || l.Kind == results.Batch {
		return ""
	}
	reliable := filter(l.Candidates, func(c *Candidate) bool {
		return c == l.Winner || share(c.Errors, c.Requests) <= share(l.Winner.Errors, l.Winner.Requests)+errorAllowance
	})
	top := best(reliable, other)
	own, theirs := l.Winner.median(other), top.median(other)
	if theirs == 0 {
		return ""
	}
	if max(own, theirs) <= (1+minDifference)*min(own, theirs) {
		return fmt.Sprintf("It costs nothing in %s (%s).", other.Name, other.Format(own))
	}
	return fmt.Sprintf("It costs %.0f%% in %s compared with %s: %s.", 100*math.Abs(own/theirs-1), other.Name, top.Label(), formatComparison(l.Winner, top, other))
}

// formatComparison writes a's median and b's, with their ratio if it has an
// interval.
func formatComparison(a, b *Candidate, f *Figure) string {
	text := f.Format(a.median(f)) + " against " + f.Format(b.median(f))
	if r, ok := ratio(a.sample(f), b.sample(f)); ok && r.Bounded() {
		text += " (" + r.Times() + ")"
	}
	return text
}

// list names candidates as "GOMAXPROCS=2, 4 and "default"".
func list(candidates []*Candidate) string {
	var names []string
	for i, c := range candidates {
		if i > 0 && c.IsNumber() && candidates[i-1].IsNumber() {
			names = append(names, c.Name)
		} else {
			names = append(names, c.Label())
		}
	}
	return JoinWithAnd(names)
}

// JoinWithAnd writes a list as "a, b and c".
func JoinWithAnd(names []string) string {
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}
