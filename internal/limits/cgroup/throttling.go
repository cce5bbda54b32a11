package cgroup

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/limits/kfile"
)

// ThrottleMeter counts how often any CPU limit has throttled a process. The kernel
// counts only in the cgroup whose quota ran out, and that need not be the one with the
// lowest limit: a pod's quota is used by all its containers. So the meter reads every
// visible level that has a limit. Reading allocates nothing.
type ThrottleMeter struct {
	path   string
	buf    kfile.Buffer
	levels []quotaLevel
	period time.Duration // the longest period of any level; the counts are in periods of this length

	// local is cpu.stat.local, which gives the time for which the process's own cgroup was
	// throttled by any limit, even a hidden one. It is nil on older kernels.
	local     *kfile.File
	v1        bool
	localTime time.Duration

	start     Throttling    // the totals at the first read
	throttled time.Duration // since then, the total length of the throttled periods
	stopped   time.Duration // since then, the time for which threads were throttled
	started   bool
	continued bool // start comes from an earlier meter
}

type quotaLevel struct {
	level       int
	stat        kfile.File
	period      time.Duration
	first, last Throttling
	seen        bool
}

// ThrottleMeter returns a meter for the CPU limits that exist now. If earlier is a meter
// of the same cgroup, the counts continue from its totals.
func (p *Process) ThrottleMeter(earlier *ThrottleMeter) *ThrottleMeter {
	m := &ThrottleMeter{path: p.CPUPath()}
	g, err := p.cpuGroup()
	if err != nil || len(g.dirs) == 0 {
		return m
	}
	m.v1 = g.v1()
	for level := range g.dirs {
		if cores, period, _ := g.readQuota(&p.buf, level); cores > 0 {
			m.levels = append(m.levels, quotaLevel{level: level, stat: g.file(level, "cpu.stat"), period: period})
			m.period = max(m.period, period)
		}
	}
	if local := g.file(0, "cpu.stat.local"); p.buf.Exists(&local) == nil {
		m.local = &local
	}
	if earlier != nil && earlier.started && earlier.path == m.path {
		m.start, _ = earlier.Read()
		m.continued = true
		_, _ = m.Read()
	}
	return m
}

// Read returns running totals. If only one level has a limit, they are that cgroup's own
// counters. It fails only if nothing can be read, and then returns the last totals
// again.
func (m *ThrottleMeter) Read() (Throttling, error) {
	var ran, throttled, stopped time.Duration
	var worst Throttling
	err, anyRead := errNoLevel, false
	for i := range m.levels {
		l := &m.levels[i]
		now, levelErr := readThrottling(&m.buf, &l.stat, m.v1)
		anyRead = anyRead || levelErr == nil
		if levelErr != nil {
			now, err = l.last, levelErr
		} else if !l.seen {
			l.first, l.last, l.seen = now, now, true
		}
		// Two levels can run out in the same period, so the worse one counts, not their sum.
		ran = max(ran, time.Duration(now.Periods-l.first.Periods)*l.period)
		throttled = max(throttled, time.Duration(now.ThrottledPeriods-l.last.ThrottledPeriods)*l.period)
		stopped = max(stopped, now.ThrottledTime-l.last.ThrottledTime)
		l.last = now
		if worst.Periods == 0 || now.share() > worst.share() {
			worst = now
		}
	}
	if total, ok := m.readLocal(); ok {
		grown := total - m.localTime
		if m.started && throttled == 0 && stopped == 0 {
			// A hidden limit throttled the process. The kernel gives no count of those
			// periods, so estimate it from the time.
			throttled = max(grown, 0)
		}
		if m.started {
			stopped = max(stopped, grown)
		}
		m.localTime, anyRead = total, true
		worst.ThrottledTime = max(worst.ThrottledTime, total)
	}
	if !m.started && !m.continued {
		m.start = worst
	}
	m.started = m.started || anyRead
	m.throttled, m.stopped = m.throttled+throttled, m.stopped+stopped

	totals := m.start
	totals.ThrottledTime += m.stopped
	if m.period > 0 {
		totals.Periods += int64(ran / m.period)
		totals.ThrottledPeriods = min(totals.ThrottledPeriods+int64((m.throttled+m.period-1)/m.period), totals.Periods)
	}
	if anyRead {
		err = nil
	}
	return totals, err
}

// Level returns how much one level's own limit has throttled it between the first read
// and the last.
func (m *ThrottleMeter) Level(level int) Throttling {
	for i := range m.levels {
		if l := &m.levels[i]; l.level == level {
			return l.last.Since(l.first)
		}
	}
	return Throttling{}
}

func (m *ThrottleMeter) readLocal() (time.Duration, bool) {
	if m.local == nil {
		return 0, false
	}
	content, _ := m.buf.Read(m.local)
	return throttledTime(content, m.v1)
}

func (t Throttling) share() float64 { return float64(t.ThrottledPeriods) / float64(max(t.Periods, 1)) }
