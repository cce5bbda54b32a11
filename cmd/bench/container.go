package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/host"
	generator "github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// timeout is long, so that an overload shows as latency and not as errors.
const timeout = 30 * time.Second

// A container is a running server.
type container struct {
	testbed.Instance
	server server
	target generator.Target
	output *process.Tail
	// scanner is set for the candidate from which doctor estimates the gain of a heap budget.
	scanner *inspect.Scanner
}

// start returns once the server listens. The caller must stop it.
func (b *bench) start(ctx context.Context, s server, cpuLimit float64, c candidate) (*container, error) {
	free, err := host.FreeURLs(1)
	if err != nil {
		return nil, err
	}
	addr := free[0].Host
	args := slices.Concat([]string{b.binary(s), "-addr", addr, "-cpus", fmt.Sprint(cpuLimit), "-memory", fmt.Sprint(c.memory)}, s.args)
	if s.hasBackend {
		args = append(args, "-backend", b.backend.Listener.Addr().String())
	}
	output := &process.Tail{Size: 2 << 10}
	started, err := b.docker.Start(ctx, testbed.Launch{
		Args: args, Env: c.env, Output: output.AddLine,
		Limits: testbed.Limits{CPUs: cpuLimit, Period: sweep.DefaultPeriod, Memory: c.memory},
	})
	if err != nil {
		return nil, err
	}
	if err := generator.AwaitReady(ctx, generator.Target{URL: &url.URL{Scheme: "tcp", Host: addr}, Method: http.MethodGet}, timeout); err != nil {
		return nil, errors.Join(output.Explain(err), started.Stop())
	}
	target := generator.Target{URL: &url.URL{Scheme: "http", Host: addr, Path: s.path}, Method: http.MethodGet, Header: s.header, Body: []byte(s.body), Timeout: timeout}
	if s.body != "" {
		target.Method = http.MethodPost
	}
	running := &container{Instance: started, server: s, target: target, output: output}
	if c.name == auto.name {
		// The first scan analyses the executable, which must not count in a run.
		running.scanner = &inspect.Scanner{PIDs: host.PIDs(started)}
		if _, err := running.scanner.Scan(ctx); err != nil {
			return nil, errors.Join(err, started.Stop())
		}
	}
	return running, nil
}

// measure applies a load for lead, and then measures it for length. A request that fails
// in that time is an error.
func (c *container) measure(ctx context.Context, spec results.LoadSpec, seed uint64, lead, length time.Duration) (figures, error) {
	job := generator.Job{Targets: []generator.Target{c.target}, Spec: spec, Seed: seed}
	if c.server.isGRPC {
		client := newGRPCClient(c.target.URL.String(), c.server.body)
		defer client.CloseIdleConnections()
		job.Call = client.call
	}
	driver, err := generator.NewDriver(job)
	if err != nil {
		return figures{}, err
	}
	defer driver.Close()
	if _, err := driver.Apply(ctx, lead); err != nil {
		return figures{}, err
	}
	driver.Reset()
	before, errBefore := c.Usage(ctx)
	estimate := c.estimateGain(ctx, length)
	_, err = driver.Apply(ctx, length)
	estimated := <-estimate
	if err != nil {
		return figures{}, err
	}
	after, errAfter := c.Usage(ctx)

	var run results.Run
	driver.Report(&run)
	switch {
	case errBefore != nil || errAfter != nil:
		return figures{}, errors.Join(errBefore, errAfter)
	case *run.Errors > 0:
		return figures{}, c.output.Explain(fmt.Errorf("%d requests failed, the first with: %s", *run.Errors, run.FirstError))
	case *run.RPS == 0:
		return figures{}, errors.New("no request was answered in time; raise --duration")
	case before.Program.CPU == nil || after.Program.CPU == nil:
		return figures{}, errors.New("the container's CPU time cannot be read; the Docker engine must run on this machine's kernel")
	}
	return figures{
		P50: *run.P50Ms, P99: *run.P99Ms, Throughput: *run.RPS, PeakMiB: float64(after.Program.PeakMemory) / (1 << 20),
		CPU:      (*after.Program.CPU - *before.Program.CPU).Seconds() * 1000 / float64(*run.Requests),
		Estimate: estimated,
	}, nil
}
