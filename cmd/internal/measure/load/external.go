package load

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

const (
	// extraToolTime is how long past its duration and time-out a tool may run.
	extraToolTime  = time.Minute
	maxOutputBytes = 16 << 20
)

// external is a load generator that runs another program for each Apply. Percentiles cannot be
// combined, so of several it reports the worst.
type external struct {
	name string
	job  Job
	// probe, if it is set, runs before the first load, and fails if the tool cannot measure this server.
	probe func(context.Context) error
	// program may put files in dir, which only this user can read.
	program func(dir string, d time.Duration) (process.Tool, error)
	parse   func(stdout string) (figures, error)
	total   figures
}

func (e *external) Reset() { e.total = figures{} }
func (e *external) Close() {}

func (e *external) Apply(ctx context.Context, d time.Duration) (time.Duration, error) {
	if e.probe != nil {
		if err := e.probe(ctx); err != nil {
			return 0, err
		}
		e.probe = nil
	}
	dir, err := os.MkdirTemp("", "fitprocs-load-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	p, err := e.program(dir, d)
	if err != nil {
		return 0, err
	}
	stdout, stderr := &process.Tail{Size: maxOutputBytes + 1}, &process.Tail{}
	p.Stdout, p.Stderr, p.Scratch = stdout, stderr, dir
	start := time.Now()
	err = p.Run(ctx, d+e.job.Targets[0].Timeout+extraToolTime)
	ran, printed := time.Since(start), stdout.String()
	switch {
	case ctx.Err() != nil:
		return 0, context.Cause(ctx)
	case errors.Is(err, process.ErrToolTimeout):
		return 0, stderr.Explain(fmt.Errorf("%s did not end: %w; make it stop after $SWEEP_DURATION seconds, or raise --duration", e.name, err))
	case err != nil:
		return 0, stderr.Explain(fmt.Errorf("%s failed (%w); run it by hand against the server to see why", e.name, err))
	case len(printed) > maxOutputBytes:
		return 0, fmt.Errorf("%s printed over %d MiB; make it print only its figures", e.name, maxOutputBytes>>20)
	}
	f, err := e.parse(printed)
	if err != nil {
		return 0, stdout.Explain(fmt.Errorf("cannot read the figures of %s: %w", e.name, err))
	}
	e.total = e.total.with(f)
	return f.loadTime(d, ran), nil
}

func (e *external) Report(run *results.Run) {
	f := e.total
	run.RPS, run.Requests, run.Errors, run.Timeouts = f.RPS, toInt64(f.Requests), toInt64(f.Errors), toInt64(f.Timeouts)
	run.P50Ms, run.P90Ms, run.P99Ms, run.P999Ms, run.MaxMs = f.P50Ms, f.P90Ms, f.P99Ms, f.P999Ms, f.MaxMs
	run.FirstError, run.Redirects = fmt.Sprintf("%.200s", f.FirstError), int64(f.Redirects)
	for percentile, ms := range map[float64]*float64{50: f.P50Ms, 90: f.P90Ms, 99: f.P99Ms, 99.9: f.P999Ms} {
		if ms != nil {
			run.Curve = append(run.Curve, results.Point{Percentile: percentile, Ms: *ms})
		}
	}
	slices.SortFunc(run.Curve, func(a, b results.Point) int { return cmp.Compare(a.Percentile, b.Percentile) })
}

// commandDriver returns a driver that runs a shell command, which prints its
// figures as JSON.
func commandDriver(job Job) Driver {
	program := func(_ string, d time.Duration) (process.Tool, error) {
		env := []string{
			"SWEEP_DURATION=" + decimal(d.Seconds()),
			"SWEEP_CONNECTIONS=" + strconv.Itoa(job.Spec.Connections),
			"SWEEP_RATE=" + decimal(job.Spec.Rate),
			// Small enough for any shell's arithmetic and any tool's flag.
			"SWEEP_SEED=" + strconv.FormatUint(job.Seed%(1<<31), 10),
		}
		if job.Targets[0].URL != nil {
			env = append(env, "SWEEP_URL="+job.Targets[0].URL.String())
		}
		return process.Tool{Args: []string{"/bin/sh", "-c", job.Command}, Env: env}, nil
	}
	return &external{name: "the load command", job: job, program: program, parse: parseJSON}
}

func decimal(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

// wholeSeconds rounds d up for the tools that take nothing finer.
func wholeSeconds(d time.Duration) string {
	return fmt.Sprint(int64((d + time.Second - 1) / time.Second))
}

func writePrivate(dir, name string, data *bytes.Buffer) (string, error) {
	path := filepath.Join(dir, name)
	return path, os.WriteFile(path, data.Bytes(), 0o600)
}
