package doctor

import (
	"context"
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/internal/cgroup"
)

// watch follows one process through the sample.
type watch struct {
	process *Process
	started uint64  // with the PID, this identifies the process
	meter   *meters // nil without a quota
	before  counters
}

type meters struct {
	usage      *cgroup.Meter // of the cgroup whose quota binds
	throttling *cgroup.ThrottleMeter
}

type counters struct {
	at          time.Time
	alive       bool
	cpu         float64 // seconds
	throttling  cgroup.Throttling
	throttleErr error
	usage       time.Duration
	usageErr    error
}

func (s *scan) counters(w *watch) counters {
	stat, err := s.stat(w.process.PID)
	c := counters{at: time.Now(), alive: err == nil && stat.Starttime == w.started && !isZombie(stat), cpu: stat.CPUTime()}
	if w.meter != nil {
		c.throttling, c.throttleErr = w.meter.throttling.Read()
		c.usage, c.usageErr = w.meter.usage.Usage()
	}
	return c
}

// sample watches all processes at once, so that it takes no longer for many.
func (s *scan) sample(ctx context.Context) error {
	for _, w := range s.watches {
		if w.before = s.counters(w); !w.before.alive {
			// The PID may have passed to another process while we read its files.
			w.process.forget()
		}
	}
	s.watches = slices.DeleteFunc(s.watches, func(w *watch) bool { return !w.before.alive })
	if s.Sample == 0 || len(s.watches) == 0 {
		return nil
	}
	wait := s.wait
	if wait == nil {
		wait = sleep
	}
	if err := wait(ctx, s.Sample); err != nil {
		return err
	}
	for _, w := range s.watches {
		w.finish(s.counters(w))
	}
	return nil
}

func (w *watch) finish(after counters) {
	p, before := w.process, w.before
	if !after.alive {
		p.notef("it exited during the scan, so its CPU use is unknown")
		return
	}
	seconds := max(after.at.Sub(before.at), time.Microsecond).Seconds()
	p.Sample = &Sample{Seconds: seconds, Cores: max(0, after.cpu-before.cpu) / seconds}
	if w.meter == nil {
		return
	}
	if before.usageErr == nil && after.usageErr == nil {
		p.Sample.GroupCores = new(max(0, after.usage-before.usage).Seconds() / seconds)
	}
	for _, err := range []error{before.throttleErr, after.throttleErr} {
		if err != nil {
			p.notef("its throttling is unknown: %s", advise(err))
			return
		}
	}
	p.Sample.Throttling = &Throttling{
		Periods:   max(0, after.throttling.Periods-before.throttling.Periods),
		Throttled: max(0, after.throttling.ThrottledPeriods-before.throttling.ThrottledPeriods),
	}
}

// forget drops all that was read through the process's PID.
func (p *Process) forget() {
	*p = *newProcess(p.PID, p.Program)
	p.notef("%v", errChanged)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
