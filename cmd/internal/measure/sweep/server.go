package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// A loadPhase is one load within a trial.
type loadPhase struct {
	driver load.Driver
	usage  usageTotals
	gc     *gcStats
}

func (s *session) measureServer(ctx context.Context, t trial, out *output) ([]results.Run, error) {
	return s.withProgram(ctx, t, out, func(server testbed.Instance) ([]results.Run, error) {
		alive, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() {
			select {
			case <-server.Done():
				cancel()
			case <-alive.Done():
			}
		}()

		stage := "before it was ready"
		var runs []results.Run
		err := server.AwaitReady(alive, s.probe(server), s.ReadyTimeout)
		if err == nil {
			stage = "under load"
			runs, err = s.applyLoads(alive, t, server, out)
		}
		if err == nil && !anyErrors(runs) && alive.Err() == nil || ctx.Err() != nil {
			return runs, err
		}
		if exit := server.Exit(); exit != nil {
			return nil, testbed.Failure{Err: fmt.Errorf("the server ended %s (%w); it must stay in the foreground until it is signalled: run it by hand with the same settings",
				stage, cmp.Or(exit.Err, errors.New("exit status 0")))}
		}
		return runs, err
	})
}

func anyErrors(runs []results.Run) bool {
	return slices.ContainsFunc(runs, func(r results.Run) bool { return r.Errors != nil && *r.Errors > 0 })
}

// requests returns the requests as they reach one start of the server.
func (s *session) requests(server testbed.Instance) []load.Target {
	all := slices.Clone(s.Targets)
	for i := range all {
		all[i].URL, all[i].Timeout, all[i].HTTP2 = server.Endpoint(all[i].URL), s.Timeout, s.HTTP2
	}
	return all
}

func (s *session) probe(server testbed.Instance) load.Target {
	t := s.requests(server)[0]
	if s.ReadyURL != nil {
		ready := server.Endpoint(s.ReadyURL)
		t.HTTP2 = t.HTTP2 && ready.Host == t.URL.Host // a health check on a port of its own seldom speaks it
		t.URL, t.Method, t.Body = ready, http.MethodGet, nil
	}
	return t
}

func (s *session) applyLoads(ctx context.Context, t trial, server testbed.Instance, out *output) ([]results.Run, error) {
	requests := s.requests(server)
	var phases []*loadPhase
	for _, spec := range t.loads {
		spec.Rate = cmp.Or(t.rate, spec.Rate)
		driver, err := server.Generate(ctx, load.Job{Driver: s.Driver, Command: s.LoadCommand, Targets: requests, Spec: spec, Seed: t.seed})
		if err != nil {
			return nil, err
		}
		defer driver.Close()
		phases = append(phases, &loadPhase{driver: driver, gc: out.newGCStats()})
	}
	// The loads are warmed up in order, so that the first measured turn follows a
	// change of load, as all later turns do.
	for _, p := range phases {
		if s.Warmup > 0 {
			if _, err := p.driver.Apply(ctx, s.Warmup/time.Duration(len(phases))); err != nil {
				return nil, err
			}
		}
		p.driver.Reset()
	}
	if err := s.measurePhases(ctx, t, phases, server, out); err != nil {
		return nil, err
	}
	var runs []results.Run
	for _, p := range phases {
		run := p.run()
		if err := s.checkUsable(run, p.usage.last.Proxied); err != nil {
			return nil, err
		}
		runs = append(runs, run)
	}
	// Read the settings even after an interrupt, so that the runs that have just
	// finished can be saved.
	live, err := server.Live(context.WithoutCancel(ctx))
	return s.withLive(t, runs, live, err)
}

// nextTurn returns the length of the next stretch of load, or 0 at the trial's end.
func (s *session) nextTurn(t trial, loaded time.Duration) time.Duration {
	switch {
	case t.memory == nil:
		return min(cmp.Or(s.Alternate, s.Duration), s.Duration-loaded)
	case t.memory.IsOver(s.results, t.memory.soFar()):
		return 0
	}
	return analysis.MemoryTurn(s.results.Plan)
}

func (s *session) measurePhases(ctx context.Context, t trial, phases []*loadPhase, server testbed.Instance, out *output) error {
	defer out.gc.Store(nil)
	before, err := t.usage(ctx, server)
	if err != nil {
		return err
	}
	var planned time.Duration
	for turn := s.nextTurn(t, 0); turn > 0; turn = s.nextTurn(t, planned) {
		planned += turn
		for _, p := range phases {
			out.gc.Store(p.gc)
			loaded, err := p.driver.Apply(ctx, turn)
			if err != nil {
				return err
			}
			after, err := t.usage(ctx, server)
			if err != nil {
				return err
			}
			p.usage.add(before, after, loaded)
			before = after
		}
	}
	return nil
}

func (p *loadPhase) run() results.Run {
	var run results.Run
	p.driver.Report(&run)
	p.usage.report(&run)
	if p.gc != nil {
		run.GC = p.gc.Summary()
	}
	return run
}

// checkUsable returns an error if a run measured a broken server and not just a slow
// one. Time-outs are not such an error: they are how a candidate that cannot keep up
// shows.
func (s *session) checkUsable(run results.Run, proxied bool) error {
	// No server can answer a request in this little CPU time. The check needs a CPU
	// limit, because only a cgroup counts CPU time exactly enough.
	const leastMs = 0.005
	if each := analysis.CPUPerRequest.Of(run); proxied && run.Throttling != nil && each != nil && *each < leastMs {
		return errors.New("something else answers the load: the program does not listen on the port of --url, and used almost no CPU; check the URL, and stop any older copy of the server")
	}
	if run.Requests != nil && run.Errors != nil {
		requests, broken := *run.Requests, *run.Errors-*cmp.Or(run.Timeouts, new(int64))
		switch {
		case requests == 0:
			return testbed.Failure{Err: errors.New("no request was completed; raise --duration or --rate")}
		case broken*2 > requests:
			return testbed.Failure{Err: fmt.Errorf("%d of %d requests failed, the first with %q, so the figures would describe its errors; fix the server, or check the request", *run.Errors, requests, run.FirstError)}
		}
	}
	if s.Objective != nil {
		if f := analysis.ObjectiveFigure(*s.Objective); f.Of(run) == nil || run.RPS == nil {
			return fmt.Errorf("the objective needs both %s and rps, and the load did not give them; have the load command print them", f.Name)
		}
	}
	return nil
}
