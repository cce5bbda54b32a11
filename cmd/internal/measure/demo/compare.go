package demo

import (
	"fmt"
	"io"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// printComparison compares each candidate with the first, on p99 and, at full load,
// on throughput.
func printComparison(w io.Writer, l *analysis.Load) {
	title, figures := "In light bursts", []*analysis.Figure{analysis.P99}
	if l.Kind == results.Closed {
		title, figures = "At full load", append(figures, analysis.Throughput)
	}
	base := l.Candidates[0]
	fmt.Fprintf(w, "%s, against %s:\n", title, base.Label())
	for _, c := range l.Candidates[1:] {
		for _, f := range figures {
			own, ok := c.Median(f)
			theirs, baseOK := base.Median(f)
			if ok && baseOK {
				fmt.Fprintf(w, "  %-14s %s %s against %s: %s\n", c.Label(), f.Name, f.Format(own.Value), f.Format(theirs.Value), describeOutcome(f, c, base))
			}
		}
	}
	fmt.Fprintln(w)
}

// The outcomes of a comparison, in words.
const (
	better   = "better"
	worse    = "worse"
	unclear  = "no clear difference"
	unjudged = "too few rounds to judge"
)

func describeOutcome(f *analysis.Figure, c, base *analysis.Candidate) string {
	outcome, ratio := outcomeOf(f, c, base)
	if outcome == unjudged {
		return outcome
	}
	return fmt.Sprintf("%s (95%% interval %.2f× to %.2f×)", outcome, ratio.Low, ratio.High)
}

func outcomeOf(f *analysis.Figure, c, base *analysis.Candidate) (outcome string, ratio *analysis.Estimate) {
	result := analysis.Compare(c, base, f, analysis.AnyDifference)
	switch {
	case result.Outcome == analysis.TooFewRuns || result.Ratio == nil:
		return unjudged, nil
	case result.Outcome == analysis.Better:
		return better, result.Ratio
	case result.Outcome == analysis.Worse:
		return worse, result.Ratio
	}
	return unclear, result.Ratio
}

// explanation says what lies behind the figures. It mentions throttling only if the
// kernel counted some.
func explanation(s *analysis.Sweep, cpus int) string {
	fullLoad := s.Loads[len(s.Loads)-1]
	throttled, counted := fullLoad.Candidates[0].Median(analysis.Throttled)
	switch {
	case fullLoad.Candidates[0].IsNumber():
		return "No CPU limit could be set, so this sweep shows only the effect of GOMAXPROCS. fitprocs changes\nnothing without a limit. To see what it does, run the demo as root or with Docker."
	case cpus == 1:
		return "This machine has one CPU, so a higher GOMAXPROCS cannot help: any gain comes from the heap budget."
	case !counted:
		return "With a CPU limit of 1, Go sets GOMAXPROCS to 2 and automaxprocs sets it to 1.\nThe kernel's counts of throttling could not be read here."
	case throttled.Value < 25:
		return "The service seldom reached its CPU limit, so this demo shows little. Stop other work and run it again."
	}
	return fmt.Sprintf("With a CPU limit of 1, Go sets GOMAXPROCS to 2, and at full load the service was throttled in %.0f%% of periods.\nautomaxprocs sets it to 1. So does fitprocs, which also uses spare memory to collect garbage less\noften. One thread is slower than two in light bursts; the import fitprocs/adaptive is for those.", throttled.Value)
}
