package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
)

var errOtherSettings = errors.New("the saved runs are of another build of the library, or of other candidates or times; add --fresh to discard them, or choose another --out")

func (p *plan) runsDir() string                { return filepath.Join(p.out, "runs") }
func (p *plan) scenarioDir(c scenario) string  { return filepath.Join(p.runsDir(), c.String()) }
func (p *plan) calibrationDir(s server) string { return filepath.Join(p.out, "calibration", s.name) }

// savedRuns counts the runs in a sweep's directory.
func savedRuns(dir string) int {
	saved, err := results.Load(dir)
	if err != nil {
		return 0
	}
	return len(saved.Runs)
}

// checkSameSettings keeps the runs of different builds or settings out of one table.
func (p *plan) checkSameSettings(s server) error {
	binary, err := os.ReadFile(p.binary(s))
	if err != nil {
		return err
	}
	settings := fmt.Sprintln(fmt.Sprintf("%x", sha256.Sum256(binary)), p.duration, p.warmUp, p.turn, fmt.Sprintf("%#v", p.candidates))
	path := filepath.Join(p.runsDir(), s.name+".settings")
	saved, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errors.Join(os.MkdirAll(p.runsDir(), 0o755), os.WriteFile(path, []byte(settings), 0o644))
	case err == nil && string(saved) != settings:
		return fmt.Errorf("%s: %w", p.out, errOtherSettings)
	}
	return err
}
