package analysis

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
)

const noWinner = "No clear winner"

func (l *Load) whyUnjudged() string {
	finished := slices.ContainsFunc(l.Candidates, func(c *Candidate) bool { return len(c.Runs) > 0 })
	switch {
	case l.Broken:
		c := l.with(SetAside)[0]
		return fmt.Sprintf("Every candidate failed too often to be compared: %s %s. Fix the failures or lighten the load, and sweep again.", c.Label(), c.Why)
	case len(l.Candidates) == 1:
		return "There is only one candidate, so there is nothing to compare it with. Name more with --procs."
	case finished && !l.Has(l.Goal):
		return fmt.Sprintf("No run measured %s. Choose a --goal that the driver reports.", l.Goal.Name)
	}
	return fmt.Sprintf("The sweep is too short to judge: a comparison needs %d finished rounds, and an interval %d.", MinRounds, IntervalRounds)
}

// explain words the verdict of a load whose candidates were compared.
func (l *Load) explain() (headline string, sentences []string) {
	top := best(l.with(Unbeaten), l.Goal)
	if l.Winner == nil {
		headline = noWinner
		sentences = append(sentences, l.explainTie(top))
	} else {
		headline = "Use " + l.Winner.Label()
		sentences = append(sentences, l.explainWinner(top), l.explainCost(), l.explainLosers())
	}
	for _, c := range l.Candidates {
		// A reader will ask about one that looks better than the choice.
		e, ok := c.Median(l.Goal)
		if c.Standing == SetAside || c.Standing == Beaten && (!ok || l.Goal.better(e.Value, top.median(l.Goal))) {
			sentences = append(sentences, fmt.Sprintf("%s is ruled out: it %s.", c.Label(), c.Why))
		}
	}
	return headline, slices.DeleteFunc(sentences, func(s string) bool { return s == "" })
}

func (l *Load) explainTie(top *Candidate) string {
	text := fmt.Sprintf("No candidate is clearly beaten on %s.", l.Goal.Name)
	if worst := l.worst(l.with(Unbeaten)); worst != top {
		text += fmt.Sprintf(" The widest gap is from %s to %s: %s.", worst.Label(), top.Label(), against(worst, top, l.Goal))
	}
	if l.Kind == results.Open && l.Goal == Throughput {
		return text + " At a fixed rate all that keep up have the same throughput: judge it with --goal p99."
	}
	return text + " More rounds may part them; if not, the bottleneck is elsewhere."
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
		return fmt.Sprintf("It is %s whose %s is not clearly worse than the best, that of %s: %s.", which, l.Goal.Name, top.Label(), against(w, top, l.Goal))
	}
	among := ""
	if best(l.Candidates, l.Goal).median(l.Goal) != w.median(l.Goal) {
		among = " of those not ruled out"
	}
	return fmt.Sprintf("It has the best %s%s, %s.", l.Goal.Name, among, l.Goal.Format(w.median(l.Goal)))
}

func (l *Load) explainLosers() string {
	beaten := l.with(Beaten)
	if len(beaten) == 0 {
		return ""
	}
	text := "Clearly beaten: " + list(beaten) + "."
	if worst := l.worst(beaten); worst != nil && l.Goal.better(l.Winner.median(l.Goal), worst.median(l.Goal)) {
		text += fmt.Sprintf(" With %s, %s is %s.", worst.Label(), l.Goal.Name, against(worst, l.Winner, l.Goal))
	}
	return text
}

// explainCost says what the winner gives up on the other curve.
func (l *Load) explainCost() string {
	other := Throughput
	if l.Goal != P99 && l.Goal != P50 {
		other = P99
	}
	if _, ok := l.Winner.Median(other); !ok || l.Kind == results.Batch {
		return ""
	}
	sound := filter(l.Candidates, func(c *Candidate) bool {
		return c == l.Winner || share(c.Errors, c.Requests) <= share(l.Winner.Errors, l.Winner.Requests)+errorSlack
	})
	top := best(sound, other)
	own, theirs := l.Winner.median(other), top.median(other)
	if theirs == 0 {
		return ""
	}
	if max(own, theirs) <= (1+minGap)*min(own, theirs) {
		return fmt.Sprintf("It costs nothing in %s (%s).", other.Name, other.Format(own))
	}
	return fmt.Sprintf("It costs %.0f%% in %s beside %s: %s.", 100*math.Abs(own/theirs-1), other.Name, top.Label(), against(l.Winner, top, other))
}

// against sets a's median beside b's, with their ratio where there is one.
func against(a, b *Candidate, f *Figure) string {
	text := f.Format(a.median(f)) + " against " + f.Format(b.median(f))
	if r, ok := ratio(a.sample(f), b.sample(f)); ok && r.Bounded() {
		text += fmt.Sprintf(" (%.2f×, 95%% interval %.2f–%.2f)", r.Value, r.Low, r.High)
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
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}
