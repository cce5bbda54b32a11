package sweep

import (
	"cmp"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
)

// usageTotals adds up the CPU time and throttling over the intervals in which one
// load was measured.
type usageTotals struct {
	// wall is the whole time, and loaded is that without the time that external tools
	// took to start.
	wall, loaded       time.Duration
	generator, machine time.Duration
	counted, cpu       time.Duration // the program's CPU, and over how long
	throttling         *results.Throttling
	last               testbed.Usage
}

// counterIncrease returns how much a counter grew. A missing first reading counts as
// zero.
func counterIncrease(from, to *time.Duration) time.Duration {
	if to == nil {
		return 0
	}
	return max(0, *to-*cmp.Or(from, new(time.Duration)))
}

func (u *usageTotals) add(from, to testbed.Usage, loaded time.Duration) {
	u.last = to
	u.wall += to.At - from.At
	u.loaded += loaded
	u.generator += counterIncrease(from.Generator, to.Generator)
	u.machine += counterIncrease(from.Machine, to.Machine)
	a, b := from.Program, to.Program
	if b.CPU != nil {
		u.counted += min(b.Age-a.Age, loaded)
		u.cpu += counterIncrease(a.CPU, b.CPU)
	}
	if b.Throttle != nil {
		more := b.Throttle.Since(*cmp.Or(a.Throttle, &cgroup.Throttling{}))
		u.throttling = cmp.Or(u.throttling, &results.Throttling{})
		u.throttling.Periods += more.Periods
		u.throttling.ThrottledPeriods += more.ThrottledPeriods
		u.throttling.ThrottledS += more.ThrottledTime.Seconds()
	}
}

// report fills in the figures of the program, the generator and the rest of the machine.
func (u *usageTotals) report(run *results.Run) {
	run.ElapsedS, run.Throttling = new(u.loaded.Seconds()), u.throttling
	if peak := u.last.Program; peak.PeakMemory > 0 {
		run.PeakMemoryBytes, run.Threads = &peak.PeakMemory, &peak.PeakThreads
	}
	if u.last.Generator != nil {
		run.GeneratorCores = new(u.generator.Seconds() / u.wall.Seconds())
	}
	if u.counted <= 0 {
		return
	}
	run.CPUCores = new(u.cpu.Seconds() / u.counted.Seconds())
	if u.last.Machine != nil {
		run.OtherCores = new(max(0, u.machine-u.generator-u.cpu).Seconds() / u.wall.Seconds())
	}
}
