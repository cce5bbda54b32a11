package cgroup

import (
	"errors"
	"time"

	"github.com/fitprocs/fitprocs/internal/limits/kfile"
)

// CPU is the lowest CPU limit on a cgroup and its visible ancestors.
type CPU struct {
	Cores  float64 // the quota divided by the period; 0 if there is no limit
	Period time.Duration
	Source string // the file that holds the limit
	Level  int    // 0 for the process's own cgroup, 1 for its parent, and so on
	// Leaf is the limit on the process's own cgroup, which is the only one that Go and
	// automaxprocs read.
	Leaf float64
	V1   bool
	// Quotas are the levels that have a limit, and Unread those that could not be read.
	Quotas, Unread Levels
}

// Levels is a set of the levels of a chain.
type Levels uint64

// AllLevels is the set of unread levels when the cgroup itself cannot be found.
const AllLevels = ^Levels(0)

// Has reports whether a level is in the set. The last bit stands for
// [HiddenLevel] and for any level too high to have a bit of its own.
func (l Levels) Has(level int) bool { return l&levelBit(level) != 0 }

func levelBit(level int) Levels { return 1 << min(uint(level), 63) }

// ErrZeroPeriod reports a cgroup v1 period of 0. Linux does not allow that, but it has
// been seen in practice.
var ErrZeroPeriod = errors.New("the period is 0")

type cpuGroup struct {
	chain
	quotas, periods []kfile.File // periods on v1 only
	bursts          []kfile.File // once they are needed
}

func (p *Process) cpuGroup() (*cpuGroup, error) {
	if p.err != nil {
		return nil, p.err
	}
	if p.cpu == nil {
		g := &cpuGroup{chain: p.locate(cpu)}
		if g.v1() {
			g.quotas, g.periods = g.files("cpu.cfs_quota_us"), g.files("cpu.cfs_period_us")
		} else {
			g.quotas = g.files("cpu.max")
		}
		p.cpu = g
	}
	return p.cpu, p.cpu.err
}

// CPU reads the CPU limit that applies. Of equal limits, it reports the one nearest to
// the process. Even with an error, it returns the lowest that could be read, which is an
// upper bound.
func (p *Process) CPU() (CPU, error) {
	g, err := p.cpuGroup()
	if err != nil {
		return CPU{Unread: AllLevels}, p.noteFailure(err)
	}
	found := CPU{V1: g.v1() && len(g.dirs) > 0}
	var firstErr error
	var missing Levels
	for level := range g.dirs {
		cores, period, err := g.readQuota(&p.buf, level)
		switch {
		case g.lacksQuotaFile(level, err):
			missing |= levelBit(level)
		case err != nil:
			found.Unread, firstErr = found.Unread|levelBit(level), firstError(firstErr, err)
		case cores > 0:
			found.Quotas |= levelBit(level)
			if level == 0 {
				found.Leaf = cores
			}
			if found.Cores == 0 || cores < found.Cores {
				found.Cores, found.Period, found.Source, found.Level = cores, period, g.quotas[level].Path(), level
			}
		}
	}
	if missing != 0 {
		if err := g.checkExists(&p.buf); err != nil {
			found.Unread, firstErr = found.Unread|missing, firstError(firstErr, err)
		}
	}
	return found, p.noteFailure(firstErr)
}

// firstError returns the first of two errors that is not nil.
func firstError(a, b error) error {
	if a != nil {
		return a
	}
	return b
}

// lacksQuotaFile reports whether err means only that a level has no file for a CPU
// limit. That is normal at the root on v2, where the cpu controller is not enabled, and
// on a kernel built without CPU limits.
func (g *cpuGroup) lacksQuotaFile(level int, err error) bool {
	return kfile.Missing(err) && g.quotas[level].Failed(err)
}

// readQuota returns one level's CPU limit in CPUs, or 0 for none, and its period.
func (g *cpuGroup) readQuota(buf *kfile.Buffer, level int) (float64, time.Duration, error) {
	file := &g.quotas[level]
	content, err := buf.Read(file)
	if err != nil {
		return 0, 0, err
	}
	var quota, period int64
	var ok bool
	if !g.v1() {
		quota, period, ok = parseCPUMax(content)
		if !ok {
			return 0, 0, file.Malformed(content, "a quota and a period")
		}
	} else {
		quota, ok = parseLimit(content)
		if !ok || quota == 0 {
			return 0, 0, file.Malformed(content, "a quota")
		}
	}
	if quota == unlimited {
		return 0, 0, nil
	}
	if g.v1() {
		file = &g.periods[level]
		if content, err = buf.Read(file); err != nil {
			return 0, 0, err
		}
		period, ok = parsePeriod(content)
		if !ok {
			if n, isNumber := parseLimit(content); isNumber && n == 0 {
				return 0, 0, file.Fail(ErrZeroPeriod)
			}
			return 0, 0, file.Malformed(content, "a period above zero")
		}
	}
	return float64(quota) / float64(period), time.Duration(period) * time.Microsecond, nil
}

// CPULevel describes one cgroup of a chain. What could not be read is zero.
type CPULevel struct {
	Path   string // as in /proc/PID/cgroup
	Dir    string
	File   string // that holds the quota
	Cores  float64
	Period time.Duration
	Burst  time.Duration
	Weight int64 // cpu.weight, or on v1 cpu.shares
	Throttling
	Err error // why the quota could not be read
}

// CPULevels describes the process's cgroup and then each visible ancestor.
func (p *Process) CPULevels() []CPULevel {
	g, err := p.cpuGroup()
	if err != nil {
		return nil
	}
	weight := "cpu.weight"
	if g.v1() {
		weight = "cpu.shares"
	}
	levels := make([]CPULevel, len(g.dirs))
	for i := range levels {
		weightFile := g.file(i, weight)
		l := CPULevel{Path: g.path(i), Dir: g.via + g.dirs[i], File: g.quotas[i].Path(), Burst: p.Burst(i), Weight: p.readOptionalNumber(&weightFile)}
		if l.Cores, l.Period, err = g.readQuota(&p.buf, i); !g.lacksQuotaFile(i, err) {
			l.Err = err
		}
		stat := g.file(i, "cpu.stat")
		l.Throttling, _ = readThrottling(&p.buf, &stat, g.v1())
		levels[i] = l
	}
	return levels
}

// Refusal returns the first error about a file that was too large or not a
// regular file, among all that were read for p, optional ones included.
func (p *Process) Refusal() error { return p.buf.Refusal }

// Burst returns how much unused quota a level may carry over into later periods.
func (p *Process) Burst(level int) time.Duration {
	g, err := p.cpuLevel(level)
	if err != nil {
		return 0
	}
	if g.bursts == nil && g.v1() {
		g.bursts = g.files("cpu.cfs_burst_us")
	} else if g.bursts == nil {
		g.bursts = g.files("cpu.max.burst")
	}
	return time.Duration(min(p.readOptionalNumber(&g.bursts[level]), 1<<40)) * time.Microsecond
}

// readOptionalNumber reads a file that holds one number, and returns 0 if that fails.
// Not every kernel has such files.
func (p *Process) readOptionalNumber(file *kfile.File) int64 {
	content, _ := p.buf.Read(file)
	n, _ := parseLimit(content)
	return max(n, 0)
}
