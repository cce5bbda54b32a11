package sweep

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/gofrs/flock"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/report"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// lockDir makes dir and keeps other sweeps out of it until release is called,
// which also removes a directory that it made and that is still empty.
func lockDir(dir string) (release func(), err error) {
	_, statErr := os.Stat(dir)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("cannot make the directory for the results: %w; choose another with --out", err)
	}
	// Locking the directory itself leaves no file behind. On a file system that
	// cannot lock, the sweep goes ahead without.
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if locked, err := lock.TryLock(); err == nil && !locked {
		return nil, fmt.Errorf("another sweep is writing to %s; wait for it, or choose another --out", dir)
	}
	return func() {
		if statErr != nil {
			_ = os.Remove(dir)
		}
		_ = lock.Close()
	}, nil
}

// earlierResults returns the results in the directory that the job continues, or nil.
func (j Job) earlierResults() (*results.Results, error) {
	if err := report.CheckOverwrite(j.Out); err != nil {
		return nil, fmt.Errorf("%w; choose another --out", err)
	}
	saved, err := results.Load(j.Out)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("%w\nthe file was not changed; choose another --out", err)
	case len(saved.Runs) == 0 || saved.Plan.Demo && j.Spec.Demo:
		return nil, nil
	case j.Spec.Demo:
		return nil, fmt.Errorf("%s holds the results of a sweep, which the demo will not replace; choose another --out", j.Out)
	case !j.Resume:
		return nil, fmt.Errorf("%s already holds the results of %d runs; add --resume to continue that sweep, or choose another --out", j.Out, len(saved.Runs))
	}
	return saved, nil
}

// saveElsewhere keeps results that could not be saved in --out. It writes them to a
// temporary directory or, failing that, to stdout.
func saveElsewhere(r *results.Results, cause error, stdout io.Writer) error {
	if dir, err := os.MkdirTemp("", "fitprocs-rescued-"); err == nil {
		if results.Save(dir, r) == nil {
			return fmt.Errorf("%w\nall %d finished runs are saved in %s instead; continue there with --resume --out %[3]s", cause, len(r.Runs), dir)
		}
		_ = os.Remove(dir)
	}
	_ = cli.WriteJSON(stdout, r)
	return fmt.Errorf("%w\nall %d finished runs are printed above instead; save them as %s to --resume", cause, len(r.Runs), results.FileName)
}
