package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// measured returns six rounds of a plan at a fixed rate, with each run as fill leaves it.
func measured(p results.Plan, fill func(*results.Run)) *results.Results {
	p.Loads, p.Rounds, p.DurationS = []results.LoadSpec{{Name: "100/s", Kind: results.Open, Rate: 100}}, 6, 10
	r := &results.Results{Plan: p}
	for round := 1; round <= p.Rounds; round++ {
		for _, c := range p.Candidates {
			noise := 1 + float64(round)/1000
			run := results.Run{
				Candidate: c.Name, Load: "100/s", Round: round, ElapsedS: new(10.0), Requests: new(int64(1000)), Errors: new(int64(0)),
				RPS: new(100.0), P50Ms: new(noise), P99Ms: new(2 * noise), CPUCores: new(noise / 10),
			}
			fill(&run)
			r.Runs = append(r.Runs, run)
		}
	}
	return r
}

func wantIn(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			t.Errorf("want %q in:\n%s", phrase, text)
		}
	}
}

func printed(r *results.Results) string {
	doc := newDocument(r)
	return doc.text(false) + fmt.Sprint(doc.Warnings)
}

func TestTheFilesOfTwoBuildsShowARegression(t *testing.T) {
	r := measured(results.Plan{Goal: results.GoalP99, Candidates: []results.Candidate{
		{Name: "old", Build: results.Build{Name: "old"}}, {Name: "new", Build: results.Build{Name: "new"}},
	}}, func(run *results.Run) {
		if run.Candidate == "new" {
			*run.CPUCores *= 2
		}
	})
	files := rendered(t, r)
	for _, name := range []string{"RESULTS.md", PageName} {
		wantIn(t, files[name], "clearly worse in: CPU per request", "100.0%")
	}
}

func TestTitlesAndColumnsMeanWhatTheySay(t *testing.T) {
	p := results.Plan{Goal: results.GoalCPU, Image: "shop:1", Program: []string{"-addr", ":80"}, Driver: "wrk", Candidates: []results.Candidate{{Name: "a"}, {Name: "b"}}}
	wantIn(t, printed(measured(p, func(run *results.Run) {
		if run.Candidate == "b" {
			*run.CPUCores /= 4
		}
	})), "Sweep of shop:1", "in CPU per request", "4.00×", "wrk adds latencies")
}

func TestSizeNamesTheRequestAtFault(t *testing.T) {
	p := results.Plan{
		Goal: results.GoalP99, Objective: &results.Objective{Percentile: 99, Ms: 50}, Candidates: []results.Candidate{{Name: "1 CPU: 1", CPUs: 1}},
		Requests: []results.Request{{Method: "GET", URL: "http://h/items"}, {Method: "POST", URL: "http://h/orders"}},
	}
	wantIn(t, printed(measured(p, func(run *results.Run) {
		run.ByRequest = []results.RequestFigures{{Requests: 995, P99Ms: new(2.0)}, {Requests: 5, P99Ms: new(300.0)}}
	})), "Use a CPU limit of 1", "2: POST /orders 30 - - 300 0 1: GET /items 5,970", "request 2 (POST http://h/orders) by itself has a p99 of 300 ms")

	refused := printed(measured(p, func(run *results.Run) {
		*run.RPS, *run.Errors = 80, 200
		run.ByRequest = []results.RequestFigures{{Requests: 800}, {Requests: 200, Errors: 200, FirstError: "status 401"}}
	}))
	wantIn(t, refused, "failed 20% of its requests (status 401 for request 2, POST http://h/orders)", "Check the requests that failed")
}

func TestSizeLeavesGOMAXPROCSToTheImport(t *testing.T) {
	for _, c := range []struct {
		library results.Library
		procs   int
		isSet   bool
	}{{"", 2, true}, {results.Running, 1, true}, {results.Running, 2, false}} {
		p := results.Plan{Goal: results.GoalP99, Objective: &results.Objective{Percentile: 99, Ms: 50}, Candidates: []results.Candidate{{Name: "a", CPUs: 1.5, GOMAXPROCS: c.procs}}}
		text := printed(measured(p, func(run *results.Run) { run.Live = &results.Live{GOMAXPROCS: c.procs, Fitprocs: c.library} }))
		if !strings.Contains(text, "--cpus 1.5") || strings.Contains(text, "--env GOMAXPROCS") != c.isSet {
			t.Errorf("%+v:\n%s", c, text)
		}
	}
}
