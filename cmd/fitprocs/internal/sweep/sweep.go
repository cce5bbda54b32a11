// Package sweep measures a program under each candidate setting, in shuffled
// rounds, and saves every run.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/report"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
)

// Run carries out the sweep that the flags and args describe, prints its table
// and writes its files. It stops early, with every finished run saved, when
// ctx ends.
func Run(ctx context.Context, o *Options, args []string, stdout, stderr io.Writer) error {
	setup, err := newSetup(*o, args)
	if err != nil {
		return cli.WithStatus(cli.ExitUsage, err)
	}
	release, err := claim(setup.out)
	if err != nil {
		return err
	}
	defer release()
	saved, err := setup.earlier()
	if err != nil {
		return err
	}
	if setup.resume && saved == nil {
		cli.Warnf(stderr, "%s holds no runs to resume, so this sweep starts afresh; if you meant another, check --out", setup.out)
	}

	s := &session{setup: setup, stdout: stdout, stderr: stderr}
	if err := s.open(ctx, saved); err != nil {
		return errors.Join(err, s.close())
	}
	err = s.measure(ctx)
	return s.conclude(errors.Join(err, s.close()))
}

// conclude reports whatever was measured before stopped, which may be nil.
func (s *session) conclude(stopped error) error {
	r := s.results
	if _, full := errors.AsType[unsaved](stopped); full || len(r.Runs) == 0 || s.RunsOnly {
		return stopped
	}
	out := cli.ShellQuote(s.out)
	err := report.Write(s.out, r)
	if err != nil {
		err = fmt.Errorf("%w\nthe runs are saved; `fitprocs report %s` writes the reports again", err, out)
	}
	err = errors.Join(stopped, err, report.Print(s.stdout, s.stderr, r))
	switch {
	case stopped != nil && !s.Disposable:
		return fmt.Errorf("%w\nevery finished run (%d) is saved; to go on, repeat the command with --resume --out %s", err, len(r.Runs), out)
	case err != nil:
		return err
	case !slices.ContainsFunc(r.Runs, func(run results.Run) bool { return run.Failure == "" }):
		return errors.New("every run failed; sweep without --keep-going to see the program's output")
	}
	fmt.Fprintf(s.stderr, "The results are in %s; open %s.\n", cli.Printable(s.out), cli.Printable(filepath.Join(s.out, report.PageName)))
	if s.check == "" {
		return nil
	}
	return report.Check(r, s.check)
}
