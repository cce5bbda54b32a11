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
	// check is that of --check, or nil.
	check    func(*results.Results) error
	warnings []string
}

// Parse turns the flags into a request. Its errors have the exit status of wrong usage.
func (p *Parser) Parse(subject Subject) (*Request, error) {
	spec := &p.Spec
	p.subject = subject
	spec.Program, spec.CopyOf, spec.CPUs, spec.MemoryBytes = subject.Args, subject.CopyOf, subject.CPUs, subject.Memory
	// The command is taken down first, as it was typed.
	p.Command = p.command()
	for _, word := range []*string{&spec.Runner, &spec.Driver, &spec.Workload, (*string)(&spec.Goal), &p.arrivals, &p.better} {
		*word = keyword(*word)
	}
	for _, list := range []*[]string{&p.urls, &p.images, &p.programs} {
		*list = slices.DeleteFunc(*list, func(value string) bool { return strings.TrimSpace(value) == "" })
	}
	for _, step := range p.steps {
		if err := step(); err != nil {
			return nil, cli.WithStatus(cli.ExitUsage, err)
		}
	}
	return &p.Request, nil
}

// Run carries out the request, and then its --check.
func (r *Request) Run(ctx context.Context, open sweep.Opener, stdout, stderr io.Writer) error {
	for _, warning := range r.warnings {
		cli.Warnf(stderr, "%s", warning)
	}
	measured, err := r.Job.Run(ctx, open, stdout, stderr)
	if err != nil || r.check == nil {
		return err
	}
	return r.check(measured)
}

func oneOf(flag, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("--%s %.40q is not one of %s", flag, value, strings.Join(choices, ", "))
}

func (p *Parser) readTimes() error {
	const warmupParts, longestWarmup = 5, 2 * time.Second
	spec := &p.Spec
	if p.firstGiven("warmup") == "" && spec.LoadCommand == "" {
		spec.Warmup = min(spec.Duration/warmupParts, longestWarmup)
	}
	switch {
	case spec.Duration < time.Millisecond || spec.Timeout <= 0 && p.firstGiven("timeout") != "" || spec.ReadyTimeout <= 0 || spec.StopTimeout <= 0 || spec.Warmup < 0:
		return errors.New("--duration, --timeout, --ready-timeout and --stop-timeout must be positive, and --warmup not negative; write them as 10s or 500ms")
	case !p.isBatch() && spec.Timeout > load.MaxTimeout:
		return fmt.Errorf("--timeout %v is over %v, the longest latency that is recorded", spec.Timeout, load.MaxTimeout)
	case p.firstGiven("alternate") != "" && (spec.Alternate < time.Millisecond || spec.Alternate > spec.Duration):
		return fmt.Errorf("--alternate %v must be from 1ms to --duration, which is %v", spec.Alternate, spec.Duration)
	case spec.Driver == load.DriverWrk && spec.Duration%time.Second != 0:
		return fmt.Errorf("wrk runs for whole seconds, and --duration is %v", spec.Duration)
	}
	return nil
}

func (p *Parser) readRuns() error {
	if p.Resume && p.Out == "" {
		return errors.New("--resume needs the --out of the sweep to continue")
	}
	p.Out, p.KeepSeed = cmp.Or(p.Out, p.outPrefix+time.Now().Format("20060102-150405")), p.firstGiven("seed") != ""
	if p.Spec.Goal == "" {
		return errors.New("--goal is empty; choose p99, p50, throughput, cpu or memory")
	}
	return errors.Join(p.checkNoRedacted(), p.Spec.Validate())
}
