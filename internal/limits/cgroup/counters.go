package cgroup

import (
	"errors"
	"time"

	"github.com/fitprocs/fitprocs/internal/limits/kfile"
)

// Throttling holds one cgroup's throttling counters. They count only the effect of that
// cgroup's own CPU limit; an ancestor's limit shows in the ancestor's counters.
type Throttling struct {
	Periods          int64 // in which the group ran at all
	ThrottledPeriods int64
	ThrottledTime    time.Duration // summed over CPUs
}

// Since returns what was counted after an earlier reading.
func (t Throttling) Since(earlier Throttling) Throttling {
	return Throttling{
		Periods:          max(0, t.Periods-earlier.Periods),
		ThrottledPeriods: max(0, t.ThrottledPeriods-earlier.ThrottledPeriods),
		ThrottledTime:    max(0, t.ThrottledTime-earlier.ThrottledTime),
	}
}

var (
	errNoCounters = errors.New("it does not hold the expected counters")
	errNoLevel    = errors.New("no such cgroup is visible")
	errNoUsage    = errors.New("the cgroup's CPU usage is not counted, because no cpuacct cgroup matches its cpu cgroup")
)

func (p *Process) cpuLevel(level int) (*cpuGroup, error) {
	g, err := p.cpuGroup()
	if err == nil && level >= len(g.dirs) {
		err = errNoLevel
	}
	return g, err
}

// readThrottling reads one cgroup's cpu.stat.
func readThrottling(buf *kfile.Buffer, stat *kfile.File, v1 bool) (Throttling, error) {
	content, err := buf.Read(stat)
	if err != nil {
		return Throttling{}, err
	}
	periods, periodsOK := counter(content, "nr_periods ")
	throttled, throttledOK := counter(content, "nr_throttled ")
	total, _ := throttledTime(content, v1)
	if !periodsOK || !throttledOK {
		return Throttling{}, stat.Fail(errNoCounters)
	}
	return Throttling{periods, throttled, total}, nil
}

// throttledTime finds that counter in cpu.stat or cpu.stat.local.
func throttledTime(content []byte, v1 bool) (time.Duration, bool) {
	key, unit := "throttled_usec ", time.Microsecond
	if v1 {
		key, unit = "throttled_time ", time.Nanosecond
	}
	n, ok := counter(content, key)
	return time.Duration(n) * unit, ok
}

// Meter reads one cgroup's CPU use without allocating. It stays with that
// cgroup if the process moves.
type Meter struct {
	err   error
	v1    bool
	buf   kfile.Buffer
	usage kfile.File
}

// Meter returns the meter of a level of the CPU chain.
func (p *Process) Meter(level int) *Meter {
	g, err := p.cpuLevel(level)
	if err != nil {
		return &Meter{err: err}
	}
	if !g.v1() {
		return &Meter{usage: g.file(level, "cpu.stat")}
	}
	acct := g.chain
	if g.mounted&(1<<cpuacct) == 0 {
		// cpuacct is mounted apart from cpu, so its counter covers the same processes only
		// if both cgroups have the same path. Inside a cgroup namespace both paths are "/"
		// regardless, so also rule out the real root, which counts the whole machine. Only
		// the root has a release_agent file.
		if p.member.places[cpuacct].path != p.CPUPath() {
			return &Meter{err: errNoUsage}
		}
		acct = p.locate(cpuacct)
		if level >= len(acct.dirs) {
			return &Meter{err: errNoUsage}
		}
		if root := acct.file(level, "release_agent"); p.buf.Exists(&root) == nil {
			return &Meter{err: errNoUsage}
		}
	}
	return &Meter{v1: true, usage: acct.file(level, "cpuacct.usage")}
}

// Usage reads the CPU time of all processes in the cgroup. It fails if the kernel does
// not count that for exactly this cgroup.
func (m *Meter) Usage() (time.Duration, error) {
	if m.err != nil {
		return 0, m.err
	}
	content, err := m.buf.Read(&m.usage)
	if err != nil {
		return 0, err
	}
	key, unit := "usage_usec ", time.Microsecond
	if m.v1 {
		key, unit = "", time.Nanosecond
	}
	n, ok := counter(content, key)
	if !ok {
		return 0, m.usage.Fail(errNoCounters)
	}
	return time.Duration(n) * unit, nil
}
