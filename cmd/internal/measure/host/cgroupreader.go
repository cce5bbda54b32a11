package host

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// largestPage bounds how far the kernel rounds a memory limit down.
const largestPage = 64 << 10

// A cgroupReader reads the cgroup of one program, whoever made it.
type cgroupReader struct {
	dir        string
	v2         bool
	groups     *cgroup.Process
	meter      *cgroup.Meter
	memory     *memoryGauge
	throttling *cgroup.ThrottleMeter // nil without a CPU limit
}

// newCgroupReader finds the cgroup of a process. The cgroup's path must contain
// name, which shows that it was created for this program. The counters of any other
// would include unrelated processes.
func newCgroupReader(pid int, name string) (*cgroupReader, error) {
	groups := cgroup.NewHost("").Process(pid)
	dirs, err := groups.Dirs()
	if err != nil {
		return nil, err
	}
	if !strings.Contains(dirs.CPU[0], name) {
		return nil, errors.New("the program was not put in a cpu cgroup of its own")
	}
	return &cgroupReader{dir: dirs.CPU[0], v2: !dirs.V1, groups: groups, meter: groups.Meter(0), memory: newMemoryGauge(groups, name)}, nil
}

// checkLimits reads the limits back. systemd and Docker both carry on without a
// limit that they cannot set.
func (r *cgroupReader) checkLimits(l testbed.Limits) error {
	if l.Memory > 0 {
		got, err := r.groups.Memory()
		switch {
		case err != nil:
			return err
		case got.Source == "" || got.Bytes > l.Memory:
			return fmt.Errorf("the memory limit did not take effect in %s; is the memory controller enabled there?", r.dir)
		case got.Bytes <= l.Memory-largestPage:
			return fmt.Errorf("%s has a tighter memory limit, of %s, which would apply instead; lower --memory", got.Source, quantity.FormatBytes(got.Bytes))
		}
	}
	if l.CPUs == 0 {
		return nil
	}
	r.throttling = r.groups.ThrottleMeter(nil)
	got, err := r.groups.CPU()
	switch {
	case err != nil:
		return err
	case got.Cores == 0:
		return fmt.Errorf("the CPU limit did not take effect in %s; is the cpu controller enabled there?", r.dir)
	case math.Abs(got.Cores-l.CPUs) >= 0.01 || got.Period != l.Period: // systemd rounds to a hundredth
		return fmt.Errorf("%s has a CPU limit of %s with a period of %v, which would apply instead; lower --cpus, or run the sweep outside that cgroup", got.Source, quantity.FormatNumber(got.Cores), got.Period)
	}
	return nil
}

// addCounters adds to u the counters that the cgroup keeps.
func (r *cgroupReader) addCounters(u testbed.Counters) testbed.Counters {
	if cpu, err := r.meter.Usage(); err == nil {
		u.CPU = &cpu
	}
	if r.throttling != nil {
		if throttling, err := r.throttling.Read(); err == nil {
			u.Throttle = &throttling
		}
	}
	return u
}

func (r *cgroupReader) members() []int {
	var pids []int
	for _, dir := range subtree(r.dir) {
		pids = append(pids, process.ReadPIDs(filepath.Join(dir, "cgroup.procs"))...)
	}
	return pids
}
