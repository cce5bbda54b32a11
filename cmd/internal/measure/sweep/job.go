package sweep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/report"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/runner"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// Job is a sweep, with where to run it and where to save it.
type Job struct {
	Spec Spec
	// KeepSeed keeps a Spec's seed of zero, which otherwise asks for a random one.
	KeepSeed bool
	// Command returns the words of the command that repeats the sweep.
	Command func(seed int64) []string

	// Open opens the testbed. Without it the sweep runs on this host, as Runner and Pin say.
	Open   func(context.Context) (testbed.Testbed, error)
	Runner string
	Pin    bool

	Out    string
	Resume bool
	// RunsOnly writes and prints no report.
	RunsOnly bool
}

// Run carries out the sweep. It stops early, with every finished run saved, when ctx ends.
func (j Job) Run(ctx context.Context, stdout, stderr io.Writer) (*results.Results, error) {
	if err := j.Spec.Validate(); err != nil {
		return nil, cli.WithStatus(cli.ExitUsage, err)
	}
	// A reader that goes away, as head does, must not end the sweep before it has cleaned up.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)

	release, err := lockDir(j.Out)
	if err != nil {
		return nil, err
	}
	defer release()
	spec, err := j.completeSpec(stderr)
	if err != nil {
		return nil, err
	}
	bed, err := j.open(ctx, stderr)
	if err != nil {
		return nil, err
	}
	rec := &recorder{dir: j.Out, spec: spec, stdout: stdout, stderr: stderr}
	spec.Recorder = rec
	r, err := Run(ctx, spec, bed)
	rec.close()
	err = errors.Join(err, bed.Close())
	if r == nil || len(r.Runs) == 0 || rec.unsaved || j.RunsOnly || err != nil && !rec.recorded {
		return r, err
	}
	return r, j.writeReports(r, err, stdout, stderr)
}

// completeSpec adds the earlier runs, the seed and the command.
func (j Job) completeSpec(stderr io.Writer) (spec Spec, err error) {
	spec = j.Spec
	if spec.Earlier, err = j.earlierResults(); err != nil {
		return spec, err
	}
	switch {
	case spec.Earlier != nil:
		spec.Seed = spec.Earlier.Plan.Seed
	case spec.Seed == 0 && !j.KeepSeed:
		spec.Seed = 1 + rand.Int64N(1e6)
	}
	if j.Resume && spec.Earlier == nil && !j.RunsOnly {
		cli.Warnf(stderr, "%s holds no runs to resume, so this sweep starts afresh; if you meant another, check --out", j.Out)
	}
	if spec.Earlier != nil && !slices.ContainsFunc(spec.Earlier.Runs, func(run results.Run) bool { return run.ProgramID != "" }) {
		cli.Warnf(stderr, "the saved runs do not record which build they measured; if the program has changed since, sweep into another --out")
	}
	words := spec.RedactWords(j.Command(spec.Seed))
	for i, word := range words {
		words[i] = cli.ShellQuote(word)
	}
	spec.Command = strings.Join(words, " ")
	return spec, nil
}

func (j Job) open(ctx context.Context, stderr io.Writer) (testbed.Testbed, error) {
	if j.Open != nil {
		return j.Open(ctx)
	}
	if cleared := runner.ClearStale(ctx); len(cleared) > 0 {
		fmt.Fprintf(stderr, "Removed what an earlier sweep left behind when it was killed: %s\n", cli.Printable(strings.Join(cleared, ", ")))
	}
	return testbed.OpenHost(ctx, j.Spec.HostConfig(j.Runner, j.Pin))
}

// writeReports reports whatever was measured before stopped, which may be nil.
func (j Job) writeReports(r *results.Results, stopped error, stdout, stderr io.Writer) error {
	out := cli.ShellQuote(j.Out)
	err := report.Write(j.Out, r)
	if err != nil {
		err = fmt.Errorf("%w\nthe runs are saved; `fitprocs report %s` writes the reports again", err, out)
	}
	err = errors.Join(stopped, err, report.Print(stdout, stderr, r))
	switch {
	case stopped != nil && !r.Plan.IsDemo() && !errors.Is(stopped, ErrProgramChanged):
		return fmt.Errorf("%w\nevery finished run (%d) is saved; to go on, repeat the command with --resume --out %s", err, len(r.Runs)+len(r.RateRuns), out)
	case err != nil:
		return err
	case !slices.ContainsFunc(r.Runs, func(run results.Run) bool { return run.Failure == "" }):
		return errors.New("every run failed; sweep without --keep-going to see the program's output")
	}
	fmt.Fprintf(stderr, "The results are in %s; open %s.\n", cli.Printable(j.Out), cli.Printable(filepath.Join(j.Out, report.PageName)))
	return nil
}
