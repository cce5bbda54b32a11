package runner

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/fitprocs/fitprocs/internal/cgroup"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// largestPage bounds how far the kernel rounds a memory limit down.
const largestPage = 64 << 10

// A gauge reads the cgroup of one program, whoever made it.
type gauge struct {
	dir        string
	v2         bool
	process    *cgroup.Process
	meter      *cgroup.Meter
	throttling *cgroup.ThrottleMeter // nil without a quota
}

// newGauge finds the cgroup of a process. It must have been made for that
// process and so bear its name: any other holds strangers.
func newGauge(pid int, name string) (*gauge, error) {
	process := cgroup.NewHost("").Process(pid)
	dirs, err := process.Dirs()
	if err != nil {
		return nil, err
	}
	if !strings.Contains(dirs.CPU[0], name) {
		return nil, errors.New("the program got no cpu cgroup of its own")
	}
	return &gauge{dir: dirs.CPU[0], v2: !dirs.V1, process: process, meter: process.Meter(0)}, nil
}

// confirm reads the limits back. systemd and Docker both carry on without a
// limit that they cannot set.
func (g *gauge) confirm(l Limits) error {
	if l.Memory > 0 {
		got, err := g.process.Memory()
		switch {
		case err != nil:
			return err
		case got.Source == "" || got.Bytes > l.Memory:
			return fmt.Errorf("the memory limit did not take effect in %s; is the memory controller enabled there?", g.dir)
		case got.Bytes <= l.Memory-largestPage:
			return fmt.Errorf("%s has a tighter limit, of %s, which would bind instead", got.Source, quantity.FormatBytes(got.Bytes))
		}
	}
	if l.CPUs == 0 {
		return nil
	}
	g.throttling = g.process.ThrottleMeter(nil)
	got, err := g.process.CPU()
	switch {
	case err != nil:
		return err
	case got.Cores == 0:
		return fmt.Errorf("the quota did not take effect in %s; is the cpu controller enabled there?", g.dir)
	case math.Abs(got.Cores-l.CPUs) >= 0.01 || got.Period != l.Period: // systemd rounds to a hundredth
		return fmt.Errorf("%s would bind instead, at %s in periods of %v", got.Source, quantity.FormatCPU(got.Cores), got.Period)
	}
	return nil
}

// count adds to u the counters that the cgroup keeps.
func (g *gauge) count(u Usage) Usage {
	if cpu, err := g.meter.Usage(); err == nil {
		u.CPU = &cpu
	}
	if g.throttling != nil {
		if throttling, err := g.throttling.Read(); err == nil {
			u.Throttle = &throttling
		}
	}
	return u
}

func (g *gauge) members() []int {
	var pids []int
	for _, dir := range subtree(g.dir) {
		pids = append(pids, readPIDs(filepath.Join(dir, "cgroup.procs"))...)
	}
	return pids
}
