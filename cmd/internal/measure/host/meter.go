package host

import (
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
)

// A Meter reads the counters of one program, with all its descendants.
type Meter struct {
	// PIDs lists its processes, where they are visible.
	PIDs    func() []int
	sample  func() testbed.Counters
	started time.Time

	mu   sync.Mutex
	last testbed.Counters
}

// TargetContainer returns a meter for the container whose PID namespace this process
// shares, as an ephemeral container does with its target.
func TargetContainer() *Meter {
	const first = 1
	groups := cgroup.NewHost("").Process(first)
	reader := &cgroupReader{meter: groups.Meter(0)}
	if quota, err := groups.CPU(); err == nil && quota.Cores > 0 {
		reader.throttling = groups.ThrottleMeter(nil)
	}
	m := &Meter{started: time.Now(), PIDs: func() []int { return process.Descendants([]int{first}) }}
	m.sample = func() testbed.Counters { return reader.addCounters(processCounters(m.PIDs())) }
	return m
}

// Read reads the counters. If they have disappeared with the program, as a container's
// do, it returns their last values.
func (m *Meter) Read() testbed.Counters {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.sample()
	if now.CPU != nil {
		m.last.Age, m.last.CPU = time.Since(m.started), now.CPU
	}
	if now.Throttle != nil {
		m.last.Throttle = now.Throttle
	}
	m.last.PeakMemory = max(m.last.PeakMemory, now.PeakMemory)
	m.last.PeakThreads = max(m.last.PeakThreads, now.PeakThreads)
	return m.last
}

// clockTick is the unit of the times in /proc/PID/stat on every Linux port.
const clockTick = 10 * time.Millisecond

// processCounters sums what /proc shows of the given processes.
func processCounters(pids []int) testbed.Counters {
	var u testbed.Counters
	var ticks int64
	for _, pid := range pids {
		proc, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		if stat, err := proc.Stat(); err == nil {
			ticks += int64(stat.UTime+stat.STime) + int64(stat.CUTime+stat.CSTime)
			u.CPU = new(time.Duration(ticks) * clockTick)
			u.PeakThreads += stat.NumThreads
		}
		if status, err := proc.NewStatus(); err == nil {
			u.PeakMemory += int64(status.VmHWM)
		}
	}
	return u
}
