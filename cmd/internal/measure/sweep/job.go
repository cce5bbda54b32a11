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
	"syscall"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/report"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// An Opener opens the testbed for a sweep. It writes to notes what the user should know.
type Opener func(ctx context.Context, spec Spec, notes io.Writer) (testbed.Testbed, error)

// Job is a sweep, with where to save it.
type Job struct {
	Spec Spec
	// KeepSeed keeps a Spec's seed of zero, which otherwise asks for a random one.
	KeepSeed bool
	// Command returns the words of the command that repeats the sweep.
	Command func(seed int64) []string

	Out    string
	Resume bool
}

// maxRandomSeed keeps a seed short enough to type.
const maxRandomSeed = 1e6

// Run carries out the sweep. It stops early, with every finished run saved, when ctx ends.
func (j Job) Run(ctx context.Context, open Opener, stdout, stderr io.Writer) (*results.Results, error) {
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
	bed, err := open(ctx, spec, stderr)
	if err != nil {
		return nil, err
	}
	rec := &recorder{dir: j.Out, spec: spec, stdout: stdout, stderr: stderr}
	spec.Recorder = rec
	r, err := Run(ctx, spec, bed)
	rec.close()
	err = errors.Join(err, bed.Close())
	if r == nil || len(r.Runs) == 0 || rec.unsaved || err != nil && !rec.recorded {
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
		spec.Seed = 1 + rand.Int64N(maxRandomSeed)
	}
	if j.Resume && spec.Earlier == nil {
		cli.Warnf(stderr, "%s holds no runs to resume, so this sweep starts afresh; if you meant another, check --out", j.Out)
	}
	spec.Command = cli.ShellWords(spec.RedactWords(j.Command(spec.Seed)))
	return spec, nil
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
	case stopped != nil && !r.Plan.Demo && !errors.Is(stopped, ErrProgramChanged):
		return fmt.Errorf("%w\nevery finished run (%d) is saved; to go on, repeat the command with --resume --out %s", err, r.RunCount(), out)
	case err != nil:
		return err
	case !slices.ContainsFunc(r.Runs, func(run results.Run) bool { return run.Failure == "" }):
		return errors.New("every run failed; sweep without --keep-going to see the program's output")
	}
	fmt.Fprintf(stderr, "The results are in %s; open %s.\n", cli.Printable(j.Out), cli.Printable(filepath.Join(j.Out, report.PageName)))
	return nil
}
