package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// What is saved of a suite.
type (
	rounds map[string][]round // by scenario
	round  map[string]run     // by candidate
	run    map[string]figures // by load
)

// figures are what one load of one run measured. Times are in milliseconds.
type figures struct {
	P50        float64   `json:"p50_ms"`
	P99        float64   `json:"p99_ms"`
	Throughput float64   `json:"requests_per_second"`
	CPU        float64   `json:"cpu_ms_per_request"`
	PeakMiB    float64   `json:"peak_mib"` // resident, since the server started
	Estimate   *estimate `json:"doctor,omitempty"`
}

var errOtherSettings = errors.New("the saved runs are of another build of the library, or of other servers, loads, candidates or times; add --fresh to discard them, or choose another --out")

func (p *plan) runsFile(s suite) string { return filepath.Join(p.out, s.name+".json") }

func (p *plan) load(s suite) (rounds, error) {
	saved := rounds{}
	data, err := os.ReadFile(p.runsFile(s))
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the saved runs in %s: %w", p.runsFile(s), err)
	}
	return saved, nil
}

// save replaces the file in one step, so that an interruption loses nothing.
func (p *plan) save(s suite, saved rounds) error {
	data, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	return results.WriteFile(p.runsFile(s), data)
}

// prepare keeps the runs of different builds or settings out of one table.
func (p *plan) prepare(s suite) error {
	digest := sha256.New()
	fmt.Fprintf(digest, "%v %#v", p.duration, s)
	for _, c := range s.scenarios {
		binary, err := os.ReadFile(p.binary(c.server))
		if err != nil {
			return err
		}
		digest.Write(binary)
	}
	settings, path := fmt.Sprintf("%x\n", digest.Sum(nil)), filepath.Join(p.out, s.name+".settings")
	saved, err := os.ReadFile(path)
	switch {
	case p.fresh || errors.Is(err, fs.ErrNotExist):
		return errors.Join(os.RemoveAll(p.runsFile(s)), os.WriteFile(path, []byte(settings), 0o644))
	case err == nil && string(saved) != settings:
		return fmt.Errorf("%s: %w", p.runsFile(s), errOtherSettings)
	}
	return err
}
