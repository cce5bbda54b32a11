package sweep

import (
	"cmp"
	"time"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/testbed"
	"github.com/fitprocs/fitprocs/internal/cgroup"
)

// A meter adds up the stretches of time in which one load was measured.
type meter struct {
	// loaded leaves out of wall the time that tools took to start.
	wall, loaded       time.Duration
	generator, machine time.Duration
	counted, cpu       time.Duration // the program's CPU, and over how long
	throttling         *results.Throttling
	last               testbed.Usage
}

// since takes a counter that is missing from the first reading to have been zero.
func since(from, to *time.Duration) time.Duration {
	if to == nil {
		return 0
	}
	return max(0, *to-*cmp.Or(from, new(time.Duration)))
}

func (m *meter) add(from, to testbed.Usage, loaded time.Duration) {
	m.last = to
	m.wall += to.At - from.At
	m.loaded += loaded
	m.generator += since(from.Generator, to.Generator)
	m.machine += since(from.Machine, to.Machine)
	a, b := from.Program, to.Program
	if b.CPU != nil {
		m.counted += min(b.Age-a.Age, loaded)
		m.cpu += since(a.CPU, b.CPU)
	}
	if b.Throttle != nil {
		before := cmp.Or(a.Throttle, &cgroup.Throttling{})
		m.throttling = cmp.Or(m.throttling, &results.Throttling{})
		m.throttling.Periods += b.Throttle.Periods - before.Periods
		m.throttling.ThrottledPeriods += b.Throttle.ThrottledPeriods - before.ThrottledPeriods
		m.throttling.ThrottledS += (b.Throttle.ThrottledTime - before.ThrottledTime).Seconds()
	}
}

// report fills in the figures of the program, the generator and the rest of the machine.
func (m *meter) report(run *results.Run) {
	run.ElapsedS, run.Throttling = new(m.loaded.Seconds()), m.throttling
	if peak := m.last.Program; peak.PeakMemory > 0 {
		run.PeakMemoryBytes, run.Threads = &peak.PeakMemory, &peak.PeakThreads
	}
	if m.last.Generator != nil {
		run.GeneratorCores = new(m.generator.Seconds() / m.wall.Seconds())
	}
	if m.counted <= 0 {
		return
	}
	run.CPUCores = new(m.cpu.Seconds() / m.counted.Seconds())
	if m.last.Machine != nil {
		run.OtherCores = new(max(0, m.machine-m.generator-m.cpu).Seconds() / m.wall.Seconds())
	}
}
