package cgroup

import (
	"bytes"
	"math"

	"github.com/fitprocs/fitprocs/internal/limits/kfile"
)

// FreeMemory returns how much more memory the process could use. That is the least of
// what is left under each visible cgroup's limit, counting all its processes, and what
// is left under own, counting only this process. Cached files count as free, because the
// kernel drops them first.
func (p *Process) FreeMemory(own int64) (int64, error) {
	g, err := p.memoryGroup()
	if err != nil {
		return 0, err
	}
	p.initUsageFiles(g)
	status, _ := p.buf.Read(&g.status) // missing outside Linux
	resident, _ := field(status, "RssAnon:")
	kib, _ := parseUint(bytes.TrimSuffix(resident, []byte(" kB")))
	free := max(own-int64(min(kib, 1<<50))<<10, 0)
	for level := range g.dirs {
		limit := g.limitAt(&p.buf, level)
		if limit == math.MaxInt64 {
			continue
		}
		used, err := g.usedAt(&p.buf, level)
		if err != nil {
			return 0, err
		}
		free = min(free, max(limit-used, 0))
	}
	return free, nil
}

// UsedMemory returns what all the processes in one level of the memory chain
// use, apart from cached files.
func (p *Process) UsedMemory(level int) (int64, error) {
	g, err := p.memoryGroup()
	if err != nil {
		return 0, err
	}
	if level >= len(g.dirs) {
		return 0, errNoLevel
	}
	p.initUsageFiles(g)
	return g.usedAt(&p.buf, level)
}

func (p *Process) initUsageFiles(g *memoryGroup) {
	if g.usage != nil {
		return
	}
	usageFile := "memory.current"
	if g.v1() {
		usageFile = "memory.usage_in_bytes"
	}
	g.usage, g.stats = g.files(usageFile), g.files("memory.stat")
	g.status = p.host.file("", p.procDir, "status")
}

func (g *memoryGroup) usedAt(buf *kfile.Buffer, level int) (int64, error) {
	used, err := readBytes(buf, &g.usage[level])
	if err != nil {
		return 0, err
	}
	stat, err := buf.Read(&g.stats[level])
	if err != nil {
		return 0, err
	}
	cacheKeys := [...]string{"active_file ", "inactive_file "}
	if g.v1() {
		cacheKeys = [...]string{"total_active_file ", "total_inactive_file "}
	}
	for _, key := range cacheKeys {
		cached, _ := counter(stat, key)
		used -= cached
	}
	return used, nil
}

// limitAt returns the tighter of a level's two limits, or math.MaxInt64.
func (g *memoryGroup) limitAt(buf *kfile.Buffer, level int) int64 {
	limit := int64(math.MaxInt64)
	for _, files := range [...][]kfile.File{g.hard, g.high} {
		if level < len(files) {
			if n, err := readBytes(buf, &files[level]); err == nil && n != unlimited {
				limit = min(limit, n)
			}
		}
	}
	return limit
}
