package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// Where the warnings begin. docs/reference/sweeps.md repeats these.
const (
	noisyCores, noisyShare               = 0.25, 0.1 // of the machine, used by other work
	lateMs, latePartsOfP99               = 2, 4      // the load generator's lag
	busyCores, busyShare                 = 0.5, 0.9  // the load generator's use of the CPU that it has
	metShare                             = 0.9       // of a fixed rate
	throttledPercent, throttledTimeShare = 10, 0.05
)

// Each check returns its message, or "".
var (
	sweepChecks = []struct {
		code  string
		check func(*results.Results, []*Load) string
	}{
		{"incomplete", incomplete},
		{"too-short", tooShort},
		{"noisy-machine", noisyMachine},
		{"shared-cores", sharedCores},
		{"unverified", unverified},
		{"driver", func(r *results.Results, _ []*Load) string { return DriverCaveat(r.Plan) }},
	}
	loadChecks = []struct {
		code  string
		check func(*results.Results, *Load) string
	}{
		{"failed-runs", failedRuns},
		{"errors", requestErrors},
		{"slow-request", slowRequest},
		{"redirects", redirected},
		{"goal-not-measured", goalNotMeasured},
		{"few-requests", fewRequests},
		{"generator-saturated", generatorSaturated},
		{"rate-not-met", rateNotMet},
		{"quota-too-small", limitTooSmall},
		{"closed-loop-median", fullLoadMedian},
		{"even-arrivals", evenArrivals},
	}
)

func warnings(r *results.Results, loads []*Load) []results.Warning {
	// "fitprocs size" overloads the program on purpose, so only the chosen candidate's
	// runs are checked.
	if l := *loads[0]; l.Size != nil {
		l.Candidates = filter(l.Candidates, func(c *Candidate) bool { return c == l.Winner })
		loads = []*Load{&l}
	}
	var all []results.Warning
	for _, c := range sweepChecks {
		if message := c.check(r, loads); message != "" {
			all = append(all, results.Warning{Code: c.code, Message: message})
		}
	}
	for _, l := range loads {
		for _, c := range loadChecks {
			if message := c.check(r, l); message != "" {
				all = append(all, results.Warning{Code: c.code, Load: l.Name, Message: message})
			}
		}
	}
	return all
}

func incomplete(r *results.Results, loads []*Load) string {
	advice := "To finish it, repeat its command with --resume and the same --out."
	planned := len(r.Plan.Candidates) * len(r.Plan.Loads) * r.Plan.Rounds
	switch size := loads[0].Size; {
	case size != nil && size.Next != nil:
		return fmt.Sprintf("The search stopped after %d runs. %s", r.RunCount(), advice)
	case size != nil || len(r.Runs) >= planned:
		return ""
	}
	if r.Plan.Demo {
		advice = "Run the demo again to get all of them."
	}
	return fmt.Sprintf("The sweep stopped after %d of %d runs. %s", len(r.Runs), planned, advice)
}

func tooShort(r *results.Results, loads []*Load) string {
	rounds := math.MaxInt
	for _, l := range loads {
		for _, c := range l.Candidates {
			rounds = min(rounds, c.attempts())
		}
	}
	if rounds >= IntervalRounds || r.Plan.Objective != nil {
		return ""
	}
	lack := "for 95% intervals, and only large differences can show"
	if rounds < MinRounds {
		lack = "to judge"
	}
	enough := max(IntervalRounds, r.Plan.Rounds)
	advice := fmt.Sprintf("Repeat its command with --resume --rounds %d and the same --out.", enough)
	if r.Plan.Demo {
		advice = fmt.Sprintf("Run the demo again with --rounds %d.", enough)
	}
	return fmt.Sprintf("With %d of the %d rounds needed, the sweep is too short %s. %s", rounds, IntervalRounds, lack, advice)
}

func noisyMachine(r *results.Results, loads []*Load) string {
	const advice = "Noise hides real differences: stop other work, or use longer runs and more rounds."
	for _, l := range loads {
		if other := l.typical(otherCPU); other > max(noisyCores, noisyShare*float64(r.Machine.CPUs)) {
			return fmt.Sprintf("The machine was noisy: other work used %s of its %d CPUs. %s", Number(other), r.Machine.CPUs, advice)
		}
	}
	for _, l := range loads {
		// A quiet machine repeats a throughput or a time within a few percent, but a
		// tail latency only within a factor of two. Nothing is known of a user's own
		// metric, so it is not checked.
		limit := map[*Figure]float64{Throughput: 1.25, Elapsed: 1.25, P50: 1.5, P99: 2.5}[l.Speed]
		if spread := l.spread(l.Speed); limit > 0 && spread > limit {
			return fmt.Sprintf("The machine or the program is noisy: runs of one candidate typically differ %s× in %s. %s", Number(spread), l.Speed.Name, advice)
		}
	}
	return ""
}

// typical returns the median over candidates of a figure's medians, or zero.
func (l *Load) typical(f *Figure) float64 {
	return l.medianOver(func(c *Candidate) (float64, bool) {
		e, ok := c.Median(f)
		return e.Value, ok
	})
}

// spread returns the typical ratio between the ends of a candidate's interval,
// or of its runs where it has none.
func (l *Load) spread(f *Figure) float64 {
	return l.medianOver(func(c *Candidate) (float64, bool) {
		values := c.sample(f).values()
		if len(values) < 2 || values[0] <= 0 {
			return 0, false
		}
		if e := Median(values); e.Bounded() {
			return e.High / e.Low, true
		}
		return values[len(values)-1] / values[0], true
	})
}

func (l *Load) medianOver(of func(*Candidate) (float64, bool)) float64 {
	var values []float64
	for _, c := range l.Candidates {
		if v, ok := of(c); ok {
			values = append(values, v)
		}
	}
	if len(values) == 0 {
		return 0
	}
	return Median(values).Value
}

func sharedCores(r *results.Results, loads []*Load) string {
	// A load command may send the load from another machine.
	local := r.Plan.Driver != "command" && slices.ContainsFunc(loads, func(l *Load) bool { return l.Kind != results.Batch })
	if m := r.Machine; !local || m.GeneratorCPUs != "" || m.GeneratorNode != m.Node {
		return ""
	}
	if r.Machine.Node != "" {
		return "The load generator ran on the same node as the server, because it could not be scheduled on another, so each could delay the other."
	}
	return "The load generator shared the server's CPUs, so each could delay the other. " +
		"For a production decision, send the load from another machine with --load-cmd."
}

func unverified(r *results.Results, _ []*Load) string {
	i := slices.IndexFunc(r.Runs, func(run results.Run) bool { return run.Unverified != "" })
	if i < 0 {
		return ""
	}
	return fmt.Sprintf("fitprocs could not check that the program really ran with each candidate's settings: %s.", r.Runs[i].Unverified)
}

func redirected(_ *results.Results, l *Load) string {
	for _, c := range l.Candidates {
		if n := c.median(redirects); n > 0 {
			return fmt.Sprintf("%.0f%% of the answers were redirects (status 3xx), which are not followed, so the handler behind them was not measured. Unless you meant that, give the URL that they point to.",
				100*n/max(n, c.median(requests)))
		}
	}
	return ""
}

func goalNotMeasured(_ *results.Results, l *Load) string {
	lacking := filter(l.Candidates, func(c *Candidate) bool { return len(c.Runs) > 0 && len(c.sample(l.Goal)) == 0 })
	if len(lacking) == 0 {
		return ""
	}
	return fmt.Sprintf("No run of %s measured %s, which is the goal. Choose a --goal that is measured, or have the load command print the latency as p99_ms or p50_ms.", list(lacking), l.Goal.Name)
}

func evenArrivals(_ *results.Results, l *Load) string {
	if l.Size == nil || l.Winner == nil || l.Arrivals != "even" || l.Burst > 1 {
		return ""
	}
	return "The requests were evenly spaced. Requests from independent clients arrive in bunches, which can need a higher CPU limit. To test that, add --arrivals poisson."
}

func failedRuns(_ *results.Results, l *Load) string {
	failed := filter(l.Candidates, func(c *Candidate) bool { return len(c.Failures) > 0 })
	if len(failed) == 0 {
		return ""
	}
	return fmt.Sprintf("Runs of %s failed and gave no figures (%s). runs.csv has each reason; fix the cause and sweep again.",
		list(failed), failed[0].Failures[0])
}

func requestErrors(r *results.Results, l *Load) string {
	var worst *Candidate
	for _, c := range l.Candidates {
		if c.Errors > 0 && (worst == nil || c.Errors/c.Requests > worst.Errors/worst.Requests) {
			worst = c
		}
	}
	if worst == nil {
		return ""
	}
	example := ""
	for _, run := range worst.Runs {
		example = cmp.Or(example, causeOfErrors(r.Plan, run))
	}
	return fmt.Sprintf("Requests failed, most of all with %s: %s of %s%s. Failures distort latency; check the server's log, the URL and the time-out.",
		worst.Label(), Number(worst.Errors), Number(worst.Requests), example)
}

func fewRequests(_ *results.Results, l *Load) string {
	n := l.typical(requests)
	if l.Goal != P99 || n == 0 || n >= 200 {
		return ""
	}
	return fmt.Sprintf("A run has only about %s requests, so its p99 depends on the slowest one or two. Raise --duration.", Number(math.Round(n)))
}

func generatorSaturated(r *results.Results, l *Load) string {
	for _, c := range l.Candidates {
		if fault := generatorProblem(r.Machine, c); fault != "" {
			return fault
		}
	}
	return ""
}

func generatorProblem(m results.Machine, c *Candidate) string {
	const advice = "The figures may describe the load generator and not the server. Lighten the load, or send it from another machine with --load-cmd."
	// A sleeping thread wakes a millisecond or two late on any busy machine.
	if lag := c.median(GeneratorLag); lag > lateMs && lag > c.median(P99)/latePartsOfP99 {
		return fmt.Sprintf("The load generator could not keep up: with %s it sent requests %s late (p99). %s", c.Label(), GeneratorLag.Format(lag), advice)
	}
	cores := cmp.Or(m.GeneratorLimit, float64(countCPUs(m.GeneratorCPUs)), float64(m.CPUs)-c.median(CPU))
	if used := c.median(GeneratorCPU); used > busyCores && used > busyShare*cores {
		return fmt.Sprintf("The load generator ran out of CPU: with %s it used %s, which is about all that it had. %s", c.Label(), GeneratorCPU.Format(used), advice)
	}
	return ""
}

// countCPUs counts the CPUs in a list such as "0-2,7". A bad list has none.
func countCPUs(list string) int {
	total := 0
	for part := range strings.SplitSeq(list, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, err1 := strconv.ParseUint(from, 10, 16)
		last, err2 := strconv.ParseUint(cmp.Or(to, from), 10, 16)
		if err1 != nil || err2 != nil || last < first {
			return 0
		}
		total += int(last-first) + 1
	}
	return total
}

func rateNotMet(_ *results.Results, l *Load) string {
	if l.Kind != results.Open {
		return ""
	}
	behind := filter(l.Candidates, func(c *Candidate) bool {
		e, ok := c.Median(Throughput)
		// Random arrivals need not average the rate, so count the requests that were due.
		due := l.Rate
		if n, s := c.median(requests), c.median(Elapsed); l.Arrivals == "poisson" && s > 0 {
			due = min(due, n/s)
		}
		return ok && e.Value < metShare*due
	})
	if len(behind) == 0 {
		return ""
	}
	return fmt.Sprintf("%s answered far fewer than the %s requests a second that were asked for, so the latency shows a growing queue or failures. Lower --rate, or raise --connections or the CPU limit.",
		list(behind), Number(l.Rate))
}

// limitTooSmall warns when every candidate that could be recommended is throttled,
// including one whose GOMAXPROCS fits the CPU limit.
func limitTooSmall(r *results.Results, l *Load) string {
	eligible := filter(l.Candidates, func(c *Candidate) bool {
		return c.Verdict == NotBeaten || c.Verdict == Unjudged && len(c.Runs) > 0
	})
	fitsLimit := func(c *Candidate) bool { return c.GOMAXPROCS > 0 && float64(c.GOMAXPROCS) <= math.Ceil(r.Plan.CPUs) }
	// With GOMAXPROCS=1 and a CPU limit of 1, a busy program is throttled in many
	// periods, but only for an instant each time.
	hardlyThrottled := func(c *Candidate) bool {
		return c.median(Throttled) < throttledPercent || c.median(ThrottledTime) < throttledTimeShare*c.median(Elapsed)
	}
	i := slices.IndexFunc(eligible, fitsLimit)
	if i < 0 || slices.ContainsFunc(eligible, hardlyThrottled) {
		return ""
	}
	return fmt.Sprintf("Even %s is throttled in %s%% of periods, because this load needs more than a CPU limit of %s allows. No GOMAXPROCS will stop that throttling: raise the CPU limit.",
		eligible[i].Label(), Number(eligible[i].median(Throttled)), Number(r.Plan.CPUs))
}

func fullLoadMedian(_ *results.Results, l *Load) string {
	throttled := slices.ContainsFunc(l.Candidates, func(c *Candidate) bool { return c.median(Throttled) >= 10 })
	if l.Kind != results.Closed || l.Goal != P50 || !throttled {
		return ""
	}
	return "At full load, no new requests are sent while the server is throttled, so the p50 of throttled candidates looks better than it is. Judge p50 at a fixed --rate."
}
