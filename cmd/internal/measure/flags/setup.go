package flags

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/report"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
)

// Subject is what a command measures.
type Subject struct {
	// Words begin the command that repeats it.
	Words []string
	// Args is what follows the flags on a host.
	Args []string
	// CopyOf names a Kubernetes workload, and CPUs and Memory are its own limits.
	CopyOf string
	CPUs   float64
	Memory int64
}

// Request is a command line that has been checked.
type Request struct {
	sweep.Job
	check    string
	mustHold bool
	warnings []string
}

// A parser builds a Request from the Options, one group of flags at a time.
type parser struct {
	Options
	subject Subject
	Request

	cpuLimits    []float64 // to choose from
	memoryLimits []int64   // to compare
	builds       []results.Build
}

// Parse turns the flags into a request. Its errors have the exit status of wrong usage.
func (o *Options) Parse(subject Subject) (*Request, error) {
	s := &parser{Options: *o, subject: subject}
	s.runner, s.driver, s.arrivals, s.better = keyword(o.runner), keyword(o.driver), keyword(o.arrivals), keyword(o.better)
	s.Spec = sweep.Spec{Args: subject.Args, CopyOf: subject.CopyOf, CPUs: subject.CPUs, Memory: subject.Memory}
	for _, step := range []func() error{
		s.readLimits, s.readProgram, s.readContainer, s.readEnvironment, s.readCandidates, s.readObjective,
		s.readLoads, s.readTimes, s.readRequests, s.readRuns,
	} {
		if err := step(); err != nil {
			return nil, cli.WithStatus(cli.ExitUsage, err)
		}
	}
	return &s.Request, nil
}

// Run carries out the request, and then its --check.
func (r *Request) Run(ctx context.Context, stdout, stderr io.Writer) error {
	for _, warning := range r.warnings {
		cli.Warnf(stderr, "%s", warning)
	}
	measured, err := r.Job.Run(ctx, stdout, stderr)
	switch {
	case err != nil:
		return err
	case r.check != "":
		return report.Check(measured, r.check)
	case r.mustHold && measured.Sizing.CPUs == nil:
		return cli.WithStatus(cli.ExitCheck, errors.New("check failed: the runs do not show that any CPU limit holds the objective"))
	}
	return nil
}

func oneOf(flag, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("--%s %.40q is not one of %s", flag, value, strings.Join(choices, ", "))
}

func (s *parser) readTimes() error {
	if s.firstGiven("warmup") == "" && s.loadCmd == "" {
		s.warmup = min(s.duration/5, 2*time.Second)
	}
	switch {
	case s.duration < time.Millisecond || s.timeout <= 0 && s.firstGiven("timeout") != "" || s.readyTimeout <= 0 || s.stopTimeout <= 0 || s.warmup < 0:
		return errors.New("--duration, --timeout, --ready-timeout and --stop-timeout must be positive, and --warmup not negative; write them as 10s or 500ms")
	case !s.isBatch() && s.timeout > load.MaxTimeout:
		return fmt.Errorf("--timeout %v is over %v, the longest latency that is recorded", s.timeout, load.MaxTimeout)
	case s.firstGiven("alternate") != "" && (s.alternate < time.Millisecond || s.alternate > s.duration):
		return fmt.Errorf("--alternate %v must be from 1ms to --duration, which is %v", s.alternate, s.duration)
	case s.driver == load.DriverWrk && s.duration%time.Second != 0:
		return fmt.Errorf("wrk runs for whole seconds, and --duration is %v", s.duration)
	}
	spec := &s.Spec
	spec.Duration, spec.Warmup, spec.Alternate = s.duration, s.warmup, s.alternate
	spec.Timeout, spec.ReadyTimeout, spec.StopTimeout = s.timeout, s.readyTimeout, s.stopTimeout
	if o := spec.Objective; o != nil && o.Ms >= cmp.Or(s.timeout, sweep.DefaultTimeout).Seconds()*1000 {
		return errors.New("requests would time out before they missed the --slo; raise --timeout above it")
	}
	return nil
}

func (s *parser) readRuns() error {
	if s.resume && s.out == "" {
		return errors.New("--resume needs the --out of the sweep to continue")
	}
	spec := &s.Spec
	spec.Goal, spec.Rounds, spec.Seed, spec.KeepGoing = results.Goal(keyword(s.goal)), s.rounds, s.seed, s.keepGoing
	spec.GC, spec.BeforeRun = s.gc, s.beforeRun
	s.Out, s.Resume, s.KeepSeed = cmp.Or(s.out, s.outPrefix()+time.Now().Format("20060102-150405")), s.resume, s.firstGiven("seed") != ""
	s.Runner, s.Pin, s.Job.Command, s.Request.mustHold = s.runner, s.pin, s.command, s.Options.mustHold
	if spec.Goal == "" {
		return errors.New("--goal is empty; choose p99, p50, throughput, cpu or memory")
	}
	return errors.Join(s.checkNoRedacted(), spec.Validate())
}
