package doctor

import (
	"slices"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/inspect"
	"github.com/fitprocs/fitprocs/internal/limits"
)

// hardLimits returns the cgroups whose limit kills the process, the node's included.
func hardLimits(l *inspect.Limits) []inspect.MemoryLevel {
	// On v1 an ancestor's limit may not be inherited. The reading knows, and has none lower.
	return slices.DeleteFunc(append(slices.Clone(l.MemoryChain), l.HiddenMemory), func(level inspect.MemoryLevel) bool {
		return l.Memory.State != limits.Limited || level.Max <= 0 || level.Max < l.Memory.Bytes
	})
}

// memoryLimit takes the library's one limit apart. Neither memory.high nor what
// a node allows all its pods together is the container's hard limit.
func memoryLimit(l *inspect.Limits) MemoryLimit {
	if l.Memory.State != limits.Limited {
		return MemoryLimit{State: string(l.Memory.State)}
	}
	m, stated := MemoryLimit{State: None}, true
	lower := func(limit *int64, to int64) bool {
		stated = stated && to != l.Memory.Bytes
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
			m.State, m.Source = Limited, level.File
		}
	}
	for _, level := range l.MemoryChain {
		if level.AbovePod {
			lower(&m.NodeBytes, level.High)
		} else {
			lower(&m.HighBytes, level.High)
		}
	}
	if stated {
		m.State, m.Bytes, m.Source = Limited, l.Memory.Bytes, l.Memory.Source
	}
	return m
}

// memoryRoom is the hard limit that leaves a process least, and who else draws on it.
type memoryRoom struct {
	inspect.Cgroup
	onParent bool
	limit    int64 // 0 for none
	others   int64 // what is in use and is not this process's own
	memorySharers
}

// memorySharers are the Go processes in a cgroup.
type memorySharers struct {
	count      int
	anonymous  int64
	softLimits float64 // the sum of those that they have, which can pass any integer
}

// share is what the process can count on: no more than is left now, or than an
// equal part of what the Go processes have between them.
func (r memoryRoom) share(own int64) int64 {
	notGo := max(0, r.others-(r.anonymous-own))
	return max(0, min(r.limit-r.others, (r.limit-notGo)/int64(r.count)))
}

func divideMemory(targets []*target) {
	groups := map[string]memorySharers{}
	for _, t := range targets {
		for _, level := range t.snapshot.Limits.MemoryChain {
			g := groups[level.Path]
			groups[level.Path] = memorySharers{g.count + 1, g.anonymous + t.snapshot.Anonymous, g.softLimits + float64(t.softLimit())}
		}
	}
	for _, t := range targets {
		t.room = t.tightestRoom(groups)
	}
}

func (t *target) tightestRoom(groups map[string]memorySharers) memoryRoom {
	own := t.snapshot.Anonymous
	alone := memorySharers{count: 1, anonymous: own}
	tightest := memoryRoom{limit: t.Memory.Bytes, memorySharers: alone}
	for _, level := range hardLimits(&t.snapshot.Limits) {
		if level.AbovePod {
			continue
		}
		room := memoryRoom{Cgroup: level.Cgroup, limit: level.Max, others: max(0, level.Used-own), memorySharers: alone}
		room.onParent = level.Path == "" || level.Path != t.snapshot.Limits.MemoryChain[0].Path
		if sharers, ok := groups[level.Path]; ok {
			room.memorySharers = sharers
		}
		if room.others < room.limit/10 { // the usual GOMEMLIMIT leaves that much anyway
			room.others = 0
		}
		// A looser limit counts only once it leaves less. Until then, to divide it is pessimistic.
		isTighter := room.limit-room.others < tightest.limit-tightest.others
		isOverbooked := room.softLimits > float64(room.limit) && room.share(own) < tightest.share(own)
		if level.File == t.Memory.Source && tightest.File == "" || isTighter || isOverbooked {
			tightest = room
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
