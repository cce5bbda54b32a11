package demo

import (
	"fmt"
	"io"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/analysis"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
)

// compare prints how each candidate's p99 and, at saturation, throughput stand
// to the first candidate's.
func compare(w io.Writer, l *analysis.Load) {
	title, figures := "In light bursts", []*analysis.Figure{analysis.P99}
	if l.Kind == results.Closed {
		title, figures = "Saturated", append(figures, analysis.Throughput)
	}
	base := l.Candidates[0]
	fmt.Fprintf(w, "%s, against %s:\n", title, base.Label())
	for _, c := range l.Candidates[1:] {
		for _, f := range figures {
			own, ok := c.Median(f)
			theirs, baseOK := base.Median(f)
			if ok && baseOK {
				fmt.Fprintf(w, "  %-14s %s %s against %s: %s\n", c.Label(), f.Name, f.Format(own.Value), f.Format(theirs.Value), judge(f, c, base))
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

func judge(f *analysis.Figure, c, base *analysis.Candidate) string {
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

// lesson explains the figures, and claims no throttling that was not counted.
func lesson(s *analysis.Sweep, cpus int) string {
	saturated := s.Loads[len(s.Loads)-1]
	throttled, counted := saturated.Candidates[0].Median(analysis.Throttled)
	switch {
	case saturated.Candidates[0].IsNumber():
		return "No quota could be set, so this sweep shows what GOMAXPROCS does, and not what fitprocs does,\nwhich changes nothing without a limit. For that, run the demo as root or with Docker."
	case cpus == 1:
		return "This machine has one CPU, so more Ps cannot help: any gain comes from the heap budget."
	case !counted:
		return "Under a quota of 1 CPU Go takes 2 Ps and automaxprocs 1. The kernel's throttle counters were not visible."
	case throttled.Value < 25:
		return "The service seldom reached its quota, so this demo shows little. Stop other work and run it again."
	}
	return fmt.Sprintf("Under a quota of 1 CPU Go takes 2 Ps; saturated, it was throttled in %.0f%% of periods.\nautomaxprocs takes 1. fitprocs chooses as the load changes, and spends memory to collect garbage less often.", throttled.Value)
}
