package doctor

import (
	"slices"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/limits"
)

// hardLimits returns the cgroups at whose memory limit the kernel would kill the
// process, including the one for all of a node's pods.
func hardLimits(l *inspect.Limits) []inspect.MemoryLevel {
	// On cgroup v1 an ancestor's limit does not always apply to its children. l.Memory
	// takes that into account, so a limit below it is one that does not apply.
	return slices.DeleteFunc(append(slices.Clone(l.MemoryChain), l.HiddenMemory), func(level inspect.MemoryLevel) bool {
		return l.Memory.State != limits.Limited || level.Max <= 0 || level.Max < l.Memory.Bytes
	})
}

// memoryLimit splits the one limit that the library works with into the container's
// hard limit, memory.high, and the limit on all of a node's pods together.
func memoryLimit(l *inspect.Limits) MemoryLimit {
	if l.Memory.State != limits.Limited {
		return MemoryLimit{State: l.Memory.State}
	}
	// fromSettings stays true if no cgroup has that limit, so it is from FITPROCS_MEMORY_LIMIT.
	m, fromSettings := MemoryLimit{State: limits.None}, true
	lower := func(limit *int64, to int64) bool {
		fromSettings = fromSettings && to != l.Memory.Bytes
		if to <= 0 || *limit > 0 && *limit <= to {
			return false
		}
		*limit = to
		return true
	}
	for _, level := range hardLimits(l) {
		if level.AbovePod {
			lower(&m.NodeBytes, level.Max)
		} else if lower(&m.Bytes, level.Max) {
			m.State, m.Source = limits.Limited, level.File
		}
	}
	for _, level := range l.MemoryChain {
		if level.AbovePod {
			lower(&m.NodeBytes, level.High)
		} else {
			lower(&m.HighBytes, level.High)
		}
	}
	if fromSettings {
		m.State, m.Bytes, m.Source = limits.Limited, l.Memory.Bytes, l.Memory.Source
	}
	return m
}

// memoryGroup is the cgroup whose hard limit leaves a process the least memory, with
// the other users of that memory.
type memoryGroup struct {
	inspect.Cgroup
	onParent bool
	limit    int64 // 0 for none
	swap     int64 // allowed on top of the limit
	others   int64 // bytes that other processes and files in memory use
	memorySharers
}

// memorySharers are the Go processes in a cgroup.
type memorySharers struct {
	count      int
	anonymous  int64
	softLimits float64 // the sum of their GOMEMLIMIT values, which could overflow an int64
}

// share returns the memory that the process can count on: what the others leave now,
// or an equal part of what is available to the Go processes, whichever is less.
func (g memoryGroup) share(own int64) int64 {
	notGo := max(0, g.others-(g.anonymous-own))
	return max(0, min(g.limit-g.others, (g.limit-notGo)/int64(g.count)))
}

func findMemoryGroups(targets []*target) {
	sharersByPath := map[string]memorySharers{}
	for _, t := range targets {
		for _, level := range t.snapshot.Limits.MemoryChain {
			g := sharersByPath[level.Path]
			sharersByPath[level.Path] = memorySharers{g.count + 1, g.anonymous + t.snapshot.Anonymous, g.softLimits + float64(t.softLimit())}
		}
	}
	for _, t := range targets {
		t.memoryGroup = t.tightestMemoryGroup(sharersByPath)
	}
}

func (t *target) tightestMemoryGroup(sharersByPath map[string]memorySharers) memoryGroup {
	own := t.snapshot.Anonymous
	alone := memorySharers{count: 1, anonymous: own}
	tightest := memoryGroup{limit: t.Memory.Bytes, memorySharers: alone}
	for _, level := range hardLimits(&t.snapshot.Limits) {
		if level.AbovePod {
			continue
		}
		group := memoryGroup{Cgroup: level.Cgroup, limit: level.Max, swap: level.Swap, others: max(0, level.Used-own), memorySharers: alone}
		group.onParent = level.Path == "" || level.Path != t.snapshot.Limits.MemoryChain[0].Path
		if sharers, ok := sharersByPath[level.Path]; ok {
			group.memorySharers = sharers
		}
		if group.others < group.limit/10 { // a GOMEMLIMIT of 90% leaves that much anyway
			group.others = 0
		}
		// A higher limit on a parent is chosen only if it leaves this process less,
		// now or once every Go process reaches its GOMEMLIMIT. Always dividing it
		// among them would give needlessly low values.
		isTighter := group.limit-group.others < tightest.limit-tightest.others
		isOvercommitted := group.softLimits > float64(group.limit) && group.share(own) < tightest.share(own)
		if level.File == t.Memory.Source && tightest.File == "" || isTighter || isOvercommitted {
			tightest = group
		}
	}
	return tightest
}

// softLimit returns GOMEMLIMIT, or 0 if there is none or it is not known.
func (t *target) softLimit() int64 {
	if t.GOMEMLIMIT == nil || t.GOMEMLIMIT.Bytes == nil {
		return 0
	}
	return *t.GOMEMLIMIT.Bytes
}
