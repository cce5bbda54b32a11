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
	memory  *memoryGauge // nil without a memory cgroup of its own
	started time.Time

	mu   sync.Mutex
	last testbed.Counters
}

// How often memory is read between readings. Going through the processes costs more.
const cgroupGap, processesGap = 25 * time.Millisecond, 100 * time.Millisecond

// TargetContainer returns a meter for the container whose PID namespace this process
// shares, as an ephemeral container does with its target. It watches until done is closed.
func TargetContainer(done <-chan struct{}) *Meter {
	const first = 1
	groups := cgroup.NewHost("").Process(first)
	reader := &cgroupReader{meter: groups.Meter(0)}
	if quota, err := groups.CPU(); err == nil && quota.Cores > 0 {
		reader.throttling = groups.ThrottleMeter(nil)
	}
	m := &Meter{started: time.Now(), PIDs: func() []int { return process.Descendants([]int{first}) }}
	m.sample = func() testbed.Counters { return reader.addCounters(processCounters(m.PIDs())) }
	m.memory = newMemoryGauge(groups, "")
	go m.watchMemory(done)
	return m
}

// watchMemory notices memory that comes and goes between readings, such as a child's.
func (m *Meter) watchMemory(done <-chan struct{}) {
	gap, read := processesGap, func() { m.addMemory(m.sample()) }
	if m.memory != nil {
		gap, read = cgroupGap, func() { m.addMemory(testbed.Counters{}) }
	}
	for tick := time.Tick(gap); ; {
		select {
		case <-done:
			return
		case <-tick:
		}
		m.mu.Lock()
		read()
		m.mu.Unlock()
	}
}

// addMemory takes the cgroup's figures, where there are any. A cgroup leaves out mapped files
// that were in the cache before it, though on another machine they would count.
func (m *Meter) addMemory(processes testbed.Counters) {
	use, last := processes.InUse, &m.last
	if m.memory != nil {
		group := m.memory.read()
		use = cgroup.Use{Held: group.Held, Mapped: max(group.Mapped, use.Mapped)}
	}
	last.InUse = cgroup.Use{Held: max(last.InUse.Held, use.Held), Mapped: max(last.InUse.Mapped, use.Mapped)}
	last.PeakMemory = max(last.PeakMemory, processes.PeakMemory, last.InUse.Held+use.Mapped)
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
	m.addMemory(now)
	m.last.PeakOwn = now.PeakOwn
	m.last.PeakThreads = max(m.last.PeakThreads, now.PeakThreads)
	counters := m.last
	m.last.InUse = cgroup.Use{}
	return counters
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
			u.InUse = cgroup.Use{Held: u.InUse.Held + int64(status.RssAnon+status.RssShmem), Mapped: max(u.InUse.Mapped, int64(status.RssFile))}
			u.PeakOwn = max(u.PeakOwn, int64(status.VmHWM)-int64(status.RssFile+status.RssShmem))
		}
	}
	return u
}
