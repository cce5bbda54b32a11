package inspect

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/gobinary"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
)

// sampledProcess holds one process's counters between the start and the end of the
// sample.
type sampledProcess struct {
	snapshot      *Snapshot
	id            int    // of a thread that is running
	started       uint64 // with that, this identifies the process
	throttling    *cgroup.ThrottleMeter
	usage         []*cgroup.Meter            // by level; nil for one that is not watched
	readCollector func() *gobinary.Collector // nil if its memory cannot be read
	before        counters
}

func newSampledProcess(s *Snapshot, started uint64, group *cgroup.Process) *sampledProcess {
	w := &sampledProcess{snapshot: s, started: started, throttling: group.ThrottleMeter(nil)}
	w.usage = make([]*cgroup.Meter, len(s.Limits.CPUChain))
	for i, level := range s.Limits.CPUChain {
		if level.Cores > 0 {
			w.usage[i] = group.Meter(i)
		}
	}
	return w
}

type counters struct {
	at          time.Time
	alive       bool
	cpu         float64               // seconds
	waited      map[int]time.Duration // by thread
	throttling  cgroup.Throttling
	throttleErr error
	levels      []levelUsage
	collector   *gobinary.Collector
}

type levelUsage struct {
	usage    time.Duration
	usageErr error
}

func (s *scanState) counters(w *sampledProcess) counters {
	stat, err := s.stat(w.id)
	c := counters{at: time.Now(), alive: err == nil && stat.Starttime == w.started && !isZombie(stat), cpu: stat.CPUTime()}
	if s.Sample == 0 {
		return c
	}
	if c.alive && w.readCollector != nil {
		c.collector = unlessItHangs(s.Scanner, w.id, nil, w.readCollector)
	}
	c.waited = s.readWaits(w.id)
	c.throttling, c.throttleErr = w.throttling.Read()
	c.levels = make([]levelUsage, len(w.usage))
	for i, meter := range w.usage {
		if l := &c.levels[i]; meter != nil {
			l.usage, l.usageErr = meter.Usage()
		}
	}
	return c
}

// readWaits returns how long each thread has waited for a CPU.
func (s *scanState) readWaits(id int) map[int]time.Duration {
	threads, _ := s.proc.AllThreads(id)
	waited := make(map[int]time.Duration, len(threads))
	for _, thread := range threads {
		if stat, err := thread.Schedstat(); err == nil && stat.RunningNanoseconds > 0 {
			waited[thread.PID] = time.Duration(stat.WaitingNanoseconds)
		}
	}
	return waited
}

// sample watches all the processes at once, so that it sleeps only once.
func (s *scanState) sample(ctx context.Context) error {
	for _, w := range s.sampled {
		w.before = s.counters(w)
		if !w.before.alive {
			// The PID may have passed to another process while we read its files.
			*w.snapshot = *newSnapshot(w.snapshot.PID, w.snapshot.Program)
			w.snapshot.notef("%v", errChanged)
		}
	}
	s.sampled = slices.DeleteFunc(s.sampled, func(w *sampledProcess) bool { return !w.before.alive })
	if s.Sample == 0 || len(s.sampled) == 0 {
		return nil
	}
	wait := s.wait
	if wait == nil {
		wait = sleep
	}
	if err := wait(ctx, s.Sample); err != nil {
		return err
	}
	for _, w := range s.sampled {
		w.finish(s.counters(w))
	}
	return nil
}

func (w *sampledProcess) finish(after counters) {
	s, before := w.snapshot, w.before
	if !after.alive {
		s.notef("it exited during the scan, so its CPU use is unknown")
		return
	}
	seconds := max(after.at.Sub(before.at), time.Microsecond).Seconds()
	s.Sample = &Sample{Seconds: seconds, Cores: max(0, after.cpu-before.cpu) / seconds, Levels: make([]LevelSample, len(w.usage))}
	if len(before.waited) > 0 && len(after.waited) > 0 {
		var waited time.Duration
		for thread, total := range after.waited { // a new thread's count began at zero
			waited += max(0, total-before.waited[thread])
		}
		s.Sample.Waiting = new(waited.Seconds() / seconds)
	}
	if before.collector != nil && after.collector != nil {
		s.Sample.Collector = &CollectorSample{*before.collector, *after.collector}
	}
	for i, meter := range w.usage {
		a, b, level := before.levels[i], after.levels[i], &s.Sample.Levels[i]
		if meter != nil && cmp.Or(a.usageErr, b.usageErr) == nil {
			level.Cores = new(max(0, b.usage-a.usage).Seconds() / seconds)
		}
		level.Throttling = w.throttling.Level(i)
	}
	if err := cmp.Or(before.throttleErr, after.throttleErr); err == nil {
		s.Sample.Throttling = new(after.throttling.Since(before.throttling))
	} else if slices.ContainsFunc(s.Limits.CPUChain, func(l CPULevel) bool { return l.Cores > 0 }) {
		s.notef("its throttling is unknown: %s", withAdvice(err))
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
