package analysis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// ObjectiveStatus says whether a candidate holds the objective.
type ObjectiveStatus string

// The statuses.
const (
	Holds  ObjectiveStatus = "holds"
	Misses ObjectiveStatus = "does not hold"
	// TooClose candidates are so near the objective that the remaining rounds could
	// not decide whether they hold it.
	TooClose ObjectiveStatus = "too close to call"
	// Undecided candidates need more runs.
	Undecided ObjectiveStatus = "undecided"
)

const (
	// A run that uses this share of its CPU limit misses the objective, because its
	// queue may still be growing when a short run ends.
	limitUsedUpShare = 0.97
	// minAnsweredShare is the share of the requests that a run must answer before it
	// ends.
	minAnsweredShare = 0.9
	// After this many misses, no further runs could show that a candidate holds.
	tooManyMisses = 2
)

// objective judges runs against a plan's objective.
type objective struct {
	results.Plan
	latency *Figure
}

func newObjective(p results.Plan) objective {
	return objective{p, ObjectiveFigure(*p.Objective)}
}

// ObjectiveBound returns the most that an objective lets its figure be.
func ObjectiveBound(o results.Objective) float64 { return cmp.Or(o.DeadlineS, o.Ms) }

// ObjectiveFigure returns the latency, or the time of a batch job, that an objective is about.
func ObjectiveFigure(o results.Objective) *Figure {
	if o.DeadlineS > 0 {
		return Elapsed
	}
	return map[float64]*Figure{50: P50, 90: P90, 99: P99, 99.9: P999}[o.Percentile]
}

// String gives the objective as people say it.
func (o objective) String() string {
	return fmt.Sprintf("%s within %s", o.latency.Name, o.latency.Format(ObjectiveBound(*o.Objective)))
}

// miss says how a run at the given rate missed the objective, in words that can
// follow "it", or returns "" if it did not. A miss is certain if noise cannot
// explain it.
func (o objective) miss(run results.Run, cpus, rate float64) (how string, certain bool) {
	failed, total := errorCounts(run)
	latency := o.latency.Of(run)
	rate = o.rateReached(run, rate)
	// Requests sent just before the run ends may be answered after it and still meet
	// the objective, so they are not expected in the throughput.
	inTime := 1 - min(o.Objective.Ms/1000/max(o.DurationS, 1e-3), 1)
	tooFewAnswers := run.RPS != nil && *run.RPS < minAnsweredShare*inTime*rate
	refused := isRefused(run, o.Objective.Errors)
	switch {
	case run.Failure == results.Overdue:
		return run.Failure, true
	case run.Failure != "":
		return "failed (" + run.Failure + ")", false
	case tooFewAnswers && !refused:
		return fmt.Sprintf("answered only %s requests a second", Number(*run.RPS)), true
	case o.Objective.DeadlineS == 0 && run.CPUCores != nil && *run.CPUCores >= limitUsedUpShare*cpus:
		return "used all of its CPU limit", true
	case share(failed, total) > o.Objective.Errors:
		return fmt.Sprintf("failed %s%% of its requests%s", Number(100*share(failed, total)), causeOfErrors(o.Plan, run)), tooFewAnswers
	case latency == nil:
		return "gave no " + o.latency.Name, true
	case *latency > ObjectiveBound(*o.Objective):
		return fmt.Sprintf("had a %s of %s", o.latency.Name, o.latency.Format(*latency)), false
	}
	return "", false
}

// isRefused reports whether over the allowed share of a run's requests failed, and mostly
// in other ways than by a time-out.
func isRefused(run results.Run, allowed float64) bool {
	failed, total := errorCounts(run)
	return share(failed, total) > allowed && float64(*cmp.Or(run.Timeouts, new(int64))) < failed/2
}

// rateReached lowers the rate that was asked for to the one that a run really sent,
// since random arrivals need not average it.
func (o objective) rateReached(run results.Run, asked float64) float64 {
	if _, total := errorCounts(run); o.Loads[0].Arrivals == "poisson" && total > 0 && o.DurationS > 0 {
		return min(asked, total/o.DurationS)
	}
	return asked
}

// judge sets c's ObjectiveStatus and Why, and returns how many of its runs missed.
func (o objective) judge(c *Candidate) (misses int) {
	runs := slices.Clone(c.Runs)
	for _, failure := range c.Failures {
		runs = append(runs, results.Run{Failure: failure})
	}
	for _, run := range runs {
		how, certain := o.miss(run, c.CPUs, o.Loads[0].Rate)
		if how != "" {
			misses, c.Why = misses+1, how
		}
		if certain {
			c.ObjectiveStatus = Misses
			return misses
		}
	}
	switch {
	case misses >= tooManyMisses && 2*misses >= len(runs):
		c.ObjectiveStatus = Misses
	case misses < tooManyMisses && o.holdsAfter(c, len(c.Runs)):
		c.ObjectiveStatus = Holds
	case misses >= tooManyMisses || len(runs) >= o.Rounds || len(c.Runs) >= MinRounds && !o.holdsAfter(c, o.Rounds):
		c.ObjectiveStatus = TooClose
	default:
		c.ObjectiveStatus = Undecided
	}
	return misses
}

// holdsAfter reports whether a one-sided t interval would put c's typical latency
// within the objective, if c had n runs like those so far.
//
// Every candidate is tested after each of its runs from the fourth on, and could
// pass by luck each time, so alpha is divided between all those tests.
func (o objective) holdsAfter(c *Candidate, n int) bool {
	first := max(2, min(MinRounds, o.Rounds))
	if len(c.Runs) < first || share(c.Errors, c.Requests) > o.Objective.Errors {
		return false
	}
	chance := alpha / float64(len(o.Candidates)*max(1, o.Rounds-first+1))
	values, limit := c.sample(o.latency), sample{0: ObjectiveBound(*o.Objective)}
	if logs, ok := values.logs(); ok {
		values = logs
		limit, _ = limit.logs()
	}
	typical := trimmedMean(values.values(), 0, 0)
	typical.variance, typical.degreesOfFreedom = typical.variance*float64(len(values))/float64(n), float64(n-1)
	return typical.interval(2*chance).High <= limit[0]
}
