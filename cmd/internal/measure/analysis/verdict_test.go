package analysis

import (
	"slices"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

func forP99(truths ...trueFigures) *results.Results {
	return simulate(1, steady, results.GoalP99, 6, truths...)
}

func forThroughput(truths ...trueFigures) *results.Results {
	return simulate(1, steady, results.GoalThroughput, 6, truths...)
}

func failRequests(n int64) func(*results.Run) {
	return func(run *results.Run) { run.Errors = &n }
}

func dieUpToRound(last int) func(*results.Run) {
	return func(run *results.Run) {
		if run.Round <= last {
			run.Failure = "the server exited"
		}
	}
}

// asBatch turns the p99s of a sweep into a batch's times and metrics.
func asBatch(r *results.Results, metric *results.Metric, offset float64) *results.Results {
	r.Plan.Loads[0].Kind, r.Plan.Loads[0].Metric = results.Batch, metric
	return edit(r, "", func(run *results.Run) {
		*run = results.Run{Candidate: run.Candidate, Load: run.Load, Round: run.Round, ElapsedS: run.P99Ms, Metric: new(*run.P99Ms + offset)}
	})
}

func TestVerdicts(t *testing.T) {
	const unjudged, ok, ruledOut, beaten = Unjudged, NotBeaten, RuledOut, Beaten
	slow, quick := trueFigures{1000, 40}, trueFigures{1000, 20}
	for _, c := range []struct {
		name     string
		r        *results.Results
		winner   string
		verdicts []Verdict
		says     string
	}{
		{"full load at a CPU limit of 1", forP99(trueFigures{734, 21}, trueFigures{710, 66}, trueFigures{700, 80}), "1", []Verdict{ok, beaten, beaten}, "It has the best p99"},
		{"the smallest of the best", forThroughput(trueFigures{749, 20}, trueFigures{1115, 37}, trueFigures{1118, 50}), "2", []Verdict{beaten, ok, ok}, "% in p99 compared with GOMAXPROCS=1"},
		{"latency keeps nine tenths of the throughput", forP99(trueFigures{749, 20}, trueFigures{1115, 37}), "2", []Verdict{beaten, ok}, "GOMAXPROCS=1 is ruled out: it gives up 3"},
		{"latency may cost less than a tenth", forP99(trueFigures{930, 20}, slow), "1", []Verdict{ok, beaten}, "% in throughput compared with GOMAXPROCS=2"},
		{"a tie", forP99(quick, quick), "", []Verdict{ok, ok}, "No candidate is clearly beaten"},
		{"a significant but tiny difference", simulate(1, noise{run: 1e-5}, results.GoalThroughput, 6, trueFigures{199.5, 1}, trueFigures{200, 1}), "", []Verdict{ok, ok}, "No clear winner"},
		{"figures that repeat exactly", simulate(1, noise{}, results.GoalP99, 6, slow, quick, quick), "2", []Verdict{beaten, ok, ok}, "2.00×"},
		{"three rounds", simulate(1, steady, results.GoalP99, 3, slow, quick), "", []Verdict{unjudged, unjudged}, "too short to judge"},
		{"four rounds", simulate(1, steady, results.GoalP99, 4, slow, quick), "2", []Verdict{beaten, ok}, "Use GOMAXPROCS=2"},
		{"no runs", simulate(1, steady, results.GoalP99, 0, slow, quick), "", []Verdict{unjudged, unjudged}, "too short to judge"},
		{"one candidate", forP99(quick), "", []Verdict{unjudged}, "only one candidate"},
		{"a goal that was not measured", simulate(1, steady, results.GoalP50, 6, slow, quick), "", []Verdict{unjudged, unjudged}, "No run measured p50"},

		{"failing fast", edit(forP99(quick, slow), "1", failRequests(100)), "2", []Verdict{beaten, ok}, "it failed 1% of its requests"},
		{"time-outs alone", edit(forP99(quick, slow), "1", func(run *results.Run) { run.Errors, run.Timeouts = nil, new(int64(100)) }), "2", []Verdict{beaten, ok}, "failed 1%"},
		{"errors with no total", edit(forP99(quick, slow), "1", func(run *results.Run) { run.Requests, run.Errors = nil, new(int64(500)) }), "2", []Verdict{beaten, ok}, "of its requests"},
		{"a stray error", edit(forP99(quick, slow), "1", failRequests(1)), "1", []Verdict{ok, beaten}, "best p99"},
		{"errors that all share", edit(forP99(slow, quick), "", failRequests(200)), "2", []Verdict{beaten, ok}, "best p99"},
		{"all answer 500", edit(forP99(slow, quick), "", failRequests(10_000)), "", []Verdict{ruledOut, ruledOut}, "Every candidate failed"},
		{"one crash makes no winner", edit(forP99(quick, quick), "1", dieUpToRound(1)), "", []Verdict{ruledOut, ok}, "failed in 1 of 6 runs"},
		{"one crash rules out the best", edit(forP99(quick, slow, trueFigures{1000, 80}), "1", dieUpToRound(1)), "2", []Verdict{ruledOut, ok, beaten}, "of those not ruled out"},
		{"never starts", edit(forP99(quick, slow), "1", dieUpToRound(6)), "2", []Verdict{beaten, ok}, "failed in 6 of 6 runs"},
		{"none starts", edit(forP99(quick, slow), "", dieUpToRound(6)), "", []Verdict{ruledOut, ruledOut}, "Every candidate failed"},

		{"batch time", asBatch(forThroughput(slow, quick), nil, 0), "2", []Verdict{beaten, ok}, "best time"},
		{"a metric to raise", asBatch(forP99(slow, quick), &results.Metric{Name: "jobs/s", HigherIsBetter: true}, 0), "1", []Verdict{ok, beaten}, "best jobs/s"},
		{"a negative metric", asBatch(forP99(slow, quick), &results.Metric{}, -30), "2", []Verdict{beaten, ok}, "best metric, -"},
	} {
		t.Run(c.name, func(t *testing.T) {
			sweep := Analyze(c.r)
			var verdicts []Verdict
			for _, candidate := range sweep.Loads[0].Candidates {
				verdicts = append(verdicts, candidate.Verdict)
			}
			reason := sweep.Recommendations()[0].Reason
			if got := winner(c.r); got != c.winner || !slices.Equal(verdicts, c.verdicts) || !strings.Contains(reason, c.says) {
				t.Errorf("winner %q, verdicts %v: %s\nwant %q, %v and the words %q", got, verdicts, reason, c.winner, c.verdicts, c.says)
			}
		})
	}
}

func TestNamedCandidatesComeAfterNumbers(t *testing.T) {
	for adaptive, want := range map[trueFigures]string{{1000, 20}: "2", {1000, 10}: "adaptive"} {
		r := edit(forP99(adaptive, trueFigures{1000, 20}, trueFigures{1000, 40}), "1", func(run *results.Run) { run.Candidate = "adaptive" })
		r.Plan.Candidates[0] = results.Candidate{Name: "adaptive"}
		r.Plan.Loads[0].Kind, r.Plan.Loads[0].Rate = results.Open, 1000
		rec := Analyze(r).Recommendations()[0]
		if *rec.Candidate != want || (rec.GOMAXPROCS == nil) != (want == "adaptive") || *rec.Rate != 1000 {
			t.Errorf("got %+v, want %s", rec, want)
		}
	}
}

// Whatever the noise, a latency goal's winner keeps the throughput.
func TestLatencyWinnersKeepThroughput(t *testing.T) {
	winners := 0
	for seed := range uint64(200) {
		r := simulate(seed, noiseModels[seed%4], results.GoalP99, 6, trueFigures{880, 10}, trueFigures{920, 20}, trueFigures{1000, 40})
		l := Analyze(r).Loads[0]
		if l.Winner == nil {
			continue
		}
		winners++
		if own, top := l.Winner.median(Throughput), best(l.Candidates, Throughput).median(Throughput); own < 0.9*top {
			t.Errorf("seed %d: the winner has %.0f req/s of %.0f", seed, own, top)
		}
	}
	if winners < 150 {
		t.Errorf("only %d of 200 sweeps had a winner", winners)
	}
}

func TestWarnings(t *testing.T) {
	all := func(change func(*results.Run)) func(*results.Results) {
		return func(r *results.Results) { edit(r, "", change) }
	}
	throttle := func(run *results.Run) {
		run.Throttling = &results.Throttling{Periods: 100, ThrottledPeriods: 90, ThrottledS: 4}
	}
	for _, c := range []struct {
		name, want string
		change     func(*results.Results)
	}{
		{"a clean sweep", "", func(*results.Results) {}},
		{"stopped early", "incomplete too-short", func(r *results.Results) { r.Runs = r.Runs[:11] }},
		{"two rounds", "too-short", func(r *results.Results) { r.Runs, r.Plan.Rounds = r.Runs[:4], 2 }},
		{"other work", "noisy-machine", all(func(run *results.Run) { run.OtherCores = new(2.0) })},
		{"scattered runs", "noisy-machine", all(func(run *results.Run) { *run.RPS *= float64(run.Round) })},
		{"no cores to spare", "shared-cores", func(r *results.Results) { r.Machine.GeneratorCPUs = "" }},
		{"a load command", "", func(r *results.Results) { r.Machine.GeneratorCPUs, r.Plan.Driver = "", "command" }},
		{"a crash", "failed-runs", all(dieUpToRound(1))},
		{"errors", "errors", all(failRequests(1))},
		{"short runs", "few-requests", all(func(run *results.Run) { run.Requests = new(int64(50)) })},
		{"a late generator", "generator-saturated", all(func(run *results.Run) { run.GeneratorLagMs = new(15.0) })},
		{"a busy generator", "generator-saturated", all(func(run *results.Run) { run.GeneratorCores = new(1.9) })},
		{"a generator with room", "", all(func(run *results.Run) { run.GeneratorCores, run.GeneratorLagMs = new(1.0), new(1.0) })},
		{"overload", "rate-not-met", func(r *results.Results) { r.Plan.Loads[0].Kind, r.Plan.Loads[0].Rate = results.Open, 2000 }},
		{"throttled at 1", "quota-too-small", all(throttle)},
		{"throttled only above the limit", "", func(r *results.Results) { edit(r, "2", throttle) }},
		{"the median at full load", "closed-loop-median", func(r *results.Results) {
			edit(edit(r, "", func(run *results.Run) { run.P50Ms = run.P99Ms }), "2", throttle).Plan.Goal = results.GoalP50
		}},
		{"a goal that no run gave", "goal-not-measured", func(r *results.Results) { r.Plan.Goal = results.GoalCPU }},
		{"redirects", "redirects", func(r *results.Results) { edit(r, "", func(run *results.Run) { run.Redirects = 10_000 }) }},
		{"settings that could not be read", "unverified", func(r *results.Results) { r.Runs[3].Unverified = "no Go program" }},
	} {
		r := forP99(trueFigures{1000, 20}, trueFigures{1000, 40})
		c.change(r)
		var codes []string
		for _, w := range Analyze(r).Warnings {
			codes = append(codes, w.Code)
		}
		if got := strings.Join(codes, " "); got != c.want {
			t.Errorf("%s: warnings %q, want %q", c.name, got, c.want)
		}
	}
}
