package analysis

import (
	"fmt"
	"math"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// judgeImports sets each import against the program as it is today, which comes first. The
// imports are in order of how much they change, and a later one must earn its place.
func (l *Load) judgeImports() {
	today, imports := l.Candidates[0], l.Candidates[1:]
	ruleOutFailing(filter(l.Candidates, func(c *Candidate) bool { return c.attempts() > 0 }))
	if slices.ContainsFunc(l.Candidates, func(c *Candidate) bool { return c.attempts() < MinRounds }) {
		l.Headline = noWinner
		l.Reasons = []string{fmt.Sprintf("It takes %d finished rounds to compare the imports with the program as it is today.", MinRounds)}
		return
	}
	figures := []*Figure{CPUCost(l.LoadSpec), goalFigure(l.LoadSpec, results.GoalP99)}
	test := Test{Chance: alpha / float64(len(imports)*len(figures))}
	isWorse := func(c, base *Candidate) bool {
		return slices.ContainsFunc(figures, func(f *Figure) bool { return Compare(c, base, f, test).Outcome == Worse })
	}
	choice := today
	for _, c := range imports {
		gains := slices.ContainsFunc(figures, func(f *Figure) bool {
			return beats(c, choice, f, test.Chance) && math.Abs(c.median(f)/choice.median(f)-1) >= worthwhileShare
		})
		if (gains || choice.Verdict == RuledOut) && c.Verdict != RuledOut && !isWorse(c, choice) && !isWorse(c, today) {
			choice = c
		}
	}
	l.Headline = "No import is a clear gain under this load"
	if choice != today {
		l.Winner, l.Headline = choice, "Adopt fitprocs/"+choice.Name
		// Its sentence comes last, where it stays in view.
		imports = append(filter(imports, func(c *Candidate) bool { return c != choice }), choice)
	}
	if today.Verdict == RuledOut {
		l.Reasons = []string{fmt.Sprintf("As it is today, the program %s.", today.Why)}
	}
	if !slices.ContainsFunc(imports, (*Candidate).wasVerified) {
		l.Reasons = append(l.Reasons, "fitprocs could not check that the program has the import. If it has none, every candidate was the same.")
	}
	for _, c := range imports {
		l.Reasons = append(l.Reasons, l.explainImport(c, today, figures))
	}
}

func (l *Load) explainImport(c, today *Candidate, figures []*Figure) string {
	if c.Verdict == RuledOut {
		return fmt.Sprintf("With fitprocs/%s, the program %s.", c.Name, c.Why)
	}
	if len(today.Runs) < MinRounds {
		return fmt.Sprintf("With fitprocs/%s, the program finished %d of %d runs.", c.Name, len(c.Runs), c.attempts())
	}
	if l.Kind == results.Closed {
		figures = append([]*Figure{Throughput}, figures...)
	}
	var changes []string
	for _, f := range figures {
		changes = append(changes, describeChange(Compare(c, today, f, AnyDifference), f))
	}
	if with, without := c.median(Memory), today.median(Memory); without > 0 {
		changes = append(changes, fmt.Sprintf("peak memory is %s in place of %s", Memory.Format(with), Memory.Format(without)))
	}
	return fmt.Sprintf("With fitprocs/%s, %s.", c.Name, JoinWithAnd(changes))
}

func (c *Candidate) wasVerified() bool {
	return slices.ContainsFunc(c.Runs, func(run results.Run) bool { return run.Live != nil })
}

func describeChange(c Comparison, f *Figure) string {
	if c.Ratio == nil || !c.Ratio.Bounded() {
		return f.Name + " was not measured"
	}
	change, interval := 100*(c.Ratio.Value-1), fmt.Sprintf("(%+.0f%% to %+.0f%%)", 100*(c.Ratio.Low-1), 100*(c.Ratio.High-1))
	switch {
	case c.Outcome != Better && c.Outcome != Worse:
		return fmt.Sprintf("%s shows no clear change %s", f.Name, interval)
	case change < 0:
		return fmt.Sprintf("%s is %.0f%% lower %s", f.Name, -change, interval)
	}
	return fmt.Sprintf("%s is %.0f%% higher %s", f.Name, change, interval)
}
