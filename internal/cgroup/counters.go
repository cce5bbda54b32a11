package cgroup

import (
	"errors"
	"time"

	"github.com/fitprocs/fitprocs/internal/kfile"
)

// Throttling is what one cgroup's own quota has cost so far. A quota on an
// ancestor moves only that ancestor's counters.
type Throttling struct {
	Periods          int64 // in which the group ran at all
	ThrottledPeriods int64
	ThrottledTime    time.Duration // summed over CPUs
}

var (
	errNoCounters = errors.New("it lacks the expected counters")
	errNoLevel    = errors.New("no such cgroup is visible")
	errNoUsage    = errors.New("no cpuacct cgroup matches the cpu cgroup")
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
		// On a hierarchy of its own, cpuacct mirrors cpu only where whoever made
		// the groups gave both one path. Inside a namespace both paths read "/"
		// regardless, so also rule out the true root, which counts the whole
		// machine and alone has a release_agent.
		if p.member.places[cpuacct].path != p.CPUPath() {
			return &Meter{err: errNoUsage}
		}
		if acct = p.locate(cpuacct); level >= len(acct.dirs) {
			return &Meter{err: errNoUsage}
		}
		if root := acct.file(level, "release_agent"); p.buf.Exists(&root) == nil {
			return &Meter{err: errNoUsage}
		}
	}
	return &Meter{v1: true, usage: acct.file(level, "cpuacct.usage")}
}

// Usage reads the CPU time of everything in the cgroup. It fails where the
// kernel counts that for some other group, or not at all.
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
