package analysis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// A Request is one of a load's several requests. Its Candidate has only that request's
// part of each run.
type Request struct {
	Number int // from 1, which tells apart requests that differ only in their bodies or headers
	results.Request
	*Candidate
}

// ByRequest splits c's runs by the plan's requests, with those that fail most first, and
// then the slowest by f. It leaves out those that were never sent.
func (c *Candidate) ByRequest(p results.Plan, f *Figure) (all []Request) {
	for i, request := range p.Requests {
		part := &Candidate{Candidate: c.Candidate}
		for _, run := range c.Runs {
			if i < len(run.ByRequest) {
				r := run.ByRequest[i]
				part.add(results.Run{
					Round: run.Round, Requests: &r.Requests, Errors: &r.Errors, FirstError: r.FirstError,
					P50Ms: r.P50Ms, P90Ms: r.P90Ms, P99Ms: r.P99Ms, P999Ms: r.P999Ms,
				})
			}
		}
		if part.Requests > 0 {
			all = append(all, Request{i + 1, request, part})
		}
	}
	slices.SortStableFunc(all, func(a, b Request) int {
		return cmp.Or(cmp.Compare(share(b.Errors, b.Requests), share(a.Errors, a.Requests)), cmp.Compare(b.median(f), a.median(f)))
	})
	return all
}

// slowRequest warns when the cheaper requests of a load hide one that misses the objective.
func slowRequest(r *results.Results, l *Load) string {
	if l.Size == nil || l.Winner == nil {
		return ""
	}
	for _, request := range l.Winner.ByRequest(r.Plan, l.Goal) {
		if latency := request.median(l.Goal); latency > r.Plan.Objective.Ms {
			return fmt.Sprintf("The objective holds for all requests together, but request %d (%s) by itself has a %s of %s. If it must hold for that request too, size that one alone.",
				request.Number, request.Request.Label(), l.Goal.Name, l.Goal.Format(latency))
		}
	}
	return ""
}

// causeOfErrors gives an example of why a run's requests failed, such as " (status 401 for
// request 2, GET /orders)", or "" if there is none.
func causeOfErrors(p results.Plan, run results.Run) string {
	cause, most := run.FirstError, int64(0)
	for i, r := range run.ByRequest {
		if r.Errors > most && i < len(p.Requests) {
			cause, most = fmt.Sprintf("%s for request %d, %s", r.FirstError, i+1, p.Requests[i].Label()), r.Errors
		}
	}
	if cause == "" {
		return ""
	}
	return " (" + cause + ")"
}

// DriverCaveat says how the figures of the plan's load generator differ from the built-in
// one's, or returns "".
func DriverCaveat(p results.Plan) string {
	switch p.Driver {
	case "wrk":
		return "wrk adds latencies of its own for the requests that a stalled connection did not send (it corrects for coordinated omission), " +
			"so its percentiles are higher than other load generators'. It does not count a request that is never answered."
	case "hey":
		return "hey's percentiles include answers with an error status. If the server drops a GET or a HEAD, hey sends it again and counts no error."
	}
	return ""
}
