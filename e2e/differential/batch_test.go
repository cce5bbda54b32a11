//go:build linux

package differential

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/e2e/differential/program"
	"github.com/fitprocs/fitprocs/e2e/differential/verdict"
)

// hangAfter is far beyond what any program needs. One that blocks counts as dead.
const hangAfter = 2 * time.Minute

// batch is programs and how to try them.
type batch struct {
	Specs   []program.Spec
	Rules   verdict.Rules
	Jobs    int
	Verbose bool
}

// place runs one build of a program in a new cgroup, so that the peak is that run's alone.
type place func(ctx context.Context, spec program.Spec, build string) (verdict.Run, error)

// run tries the programs and prints a line for each. It stops at the first error.
func (b batch) run(ctx context.Context, t *testing.T, in place) []verdict.Outcome {
	t.Helper()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	out, start := t.Output(), time.Now()
	runner := func(spec program.Spec, build string) (verdict.Run, error) {
		run, err := in(ctx, spec, build)
		if b.Verbose && err == nil {
			usage := fmt.Sprintf("peak %d MiB, %.2fs of CPU", run.PeakBytes>>20, run.CPUSeconds)
			fmt.Fprintf(out, "%-10s  %s\n", build, cmp.Or(run.Death, usage))
		}
		return run, err
	}

	outcomes, slots := make([]verdict.Outcome, len(b.Specs)), make(chan struct{}, b.Jobs)
	var group sync.WaitGroup
	var done atomic.Int32
	for i, spec := range b.Specs {
		slots <- struct{}{}
		if ctx.Err() != nil {
			break
		}
		if b.Verbose {
			fmt.Fprintln(out, spec)
		}
		group.Go(func() {
			defer func() { <-slots }()
			outcome, err := b.Rules.Try(spec, runner)
			if err != nil {
				cancel(err)
				return
			}
			outcomes[i] = outcome
			status := "ok  "
			if outcome.Failed() {
				status = "FAIL"
			}
			fmt.Fprintf(out, "%d/%d %v %s seed %d: %v\n",
				done.Add(1), len(b.Specs), time.Since(start).Round(time.Second), status, spec.Seed, outcome)
		})
	}
	group.Wait()
	must(t, context.Cause(ctx))
	return outcomes
}

// execute runs a command that ends in the path of a subject, and gives that the spec.
// Statuses 125 to 127 must mean that the subject could not be started, as they do for Docker.
func execute(ctx context.Context, spec program.Spec, command ...string) (verdict.Run, error) {
	var run verdict.Run
	encoded, err := json.Marshal(spec)
	if err != nil {
		return run, err
	}
	// An interrupt lets the run end, since a container that is half made cannot be removed.
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), hangAfter)
	defer cancel()
	cmd := exec.CommandContext(limited, command[0], append(command[1:], string(encoded))...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = time.Second // a child may outlive the subject, and hold its pipes
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()

	var exit *exec.ExitError
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case err == nil:
		err = json.Unmarshal(output, &run.Usage)
	case limited.Err() != nil:
		run.Death, err = "hung", nil
	case errors.As(err, &exit) && (exit.ExitCode() < 125 || exit.ExitCode() > 127):
		run.Death, err = exit.String()+lastWords(stderr.String()), nil
	default:
		err = fmt.Errorf("%w: %s", err, &stderr)
	}
	return run, err
}

// lastWords finds the first line that is not the library's log.
func lastWords(stderr string) string {
	for line := range strings.Lines(stderr) {
		if !strings.Contains(line, "fitprocs") {
			return ": " + strings.TrimSpace(line)
		}
	}
	return ""
}
