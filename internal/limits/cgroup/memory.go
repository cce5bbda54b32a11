package cgroup

import "github.com/fitprocs/fitprocs/internal/limits/kfile"

// Memory is the lowest memory limit on a cgroup and its ancestors.
type Memory struct {
	Bytes  int64
	Source string // the file that holds the limit; "" if there is none
	Level  int    // as in CPU, or HiddenLevel
	High   bool   // the limit is memory.high, which slows the process down rather than killing it
	// The levels whose hard limit, and whose memory.high, could not be read.
	unread, unreadHigh Levels
}

// Missed reports whether this read failed on the very file that gave the earlier limit.
func (m Memory) Missed(earlier Memory) bool {
	if earlier.High {
		return m.unreadHigh.Has(earlier.Level)
	}
	return earlier.Source != "" && m.unread.Has(earlier.Level)
}

// HiddenLevel stands for an ancestor that no mount shows.
const HiddenLevel = -1

type memoryGroup struct {
	chain
	hard, high   []kfile.File // high on v2 only
	stat         kfile.File   // on v1 only
	usage, stats []kfile.File // once they are needed
	status       kfile.File   // likewise
	outermost    *kfile.File  // of usage, for the highest level that has a limit
}

func (p *Process) memoryGroup() (*memoryGroup, error) {
	if p.err != nil {
		return nil, p.err
	}
	if p.memory == nil {
		g := &memoryGroup{chain: p.locate(memory)}
		if len(g.dirs) > 0 && g.v1() {
			g.hard, g.stat = g.files("memory.limit_in_bytes"), g.file(0, "memory.stat")
		} else {
			g.hard, g.high = g.files("memory.max"), g.files("memory.high")
		}
		p.memory = g
	}
	return p.memory, p.memory.err
}

// Memory reads the memory limit that applies. Even with an error, it returns the lowest
// that could be read, which is an upper bound.
func (p *Process) Memory() (Memory, error) {
	g, err := p.memoryGroup()
	if err != nil {
		return Memory{unread: AllLevels, unreadHigh: AllLevels}, p.noteFailure(err)
	}
	var statErr error
	if len(g.dirs) > 0 && g.v1() {
		var found Memory
		var ok bool
		if found, ok, statErr = g.readHierarchical(&p.buf); ok {
			return found, nil
		}
	}
	found, err := g.walk(&p.buf)
	if statErr != nil {
		found.unread |= levelBit(HiddenLevel)
	}
	return found, p.noteFailure(firstError(statErr, err))
}

// readHierarchical reads the effective limit that cgroup v1 reports in memory.stat. That
// is better than walking the chain, because it covers hidden ancestors, and the kernel
// knows whether their limits are inherited at all.
func (g *memoryGroup) readHierarchical(buf *kfile.Buffer) (found Memory, ok bool, err error) {
	content, err := buf.Read(&g.stat)
	if err != nil && !kfile.Missing(err) {
		return Memory{}, false, err
	}
	value, ok := field(content, "hierarchical_memory_limit ")
	if !ok {
		return Memory{}, false, nil
	}
	limit, ok := parseMemory(value)
	if !ok {
		return Memory{}, false, g.stat.Malformed(value, "a hierarchical_memory_limit in bytes")
	}
	if limit == unlimited {
		return Memory{}, true, nil
	}
	for level := range g.hard {
		if n, err := readBytes(buf, &g.hard[level]); err == nil && n == limit {
			return Memory{Bytes: limit, Source: g.hard[level].Path(), Level: level}, true, nil
		}
	}
	return Memory{Bytes: limit, Source: g.stat.Path(), Level: HiddenLevel}, true, nil
}

func (g *memoryGroup) walk(buf *kfile.Buffer) (found Memory, firstErr error) {
	missing := false
	var unread [2]Levels
	for kind, files := range [...][]kfile.File{g.hard, g.high} {
		for level := range files {
			n, err := readBytes(buf, &files[level])
			switch {
			case kfile.Missing(err):
				missing = true
			case err != nil:
				unread[kind], firstErr = unread[kind]|levelBit(level), firstError(firstErr, err)
			case n != unlimited && (found.Source == "" || n < found.Bytes):
				found = Memory{Bytes: n, Source: files[level].Path(), Level: level, High: kind == 1}
			}
		}
	}
	if missing {
		if err := g.checkExists(buf); err != nil {
			unread, firstErr = [2]Levels{AllLevels, AllLevels}, firstError(firstErr, err)
		}
	}
	found.unread, found.unreadHigh = unread[0], unread[1]
	return found, firstErr
}

func readBytes(buf *kfile.Buffer, file *kfile.File) (int64, error) {
	content, err := buf.Read(file)
	if err != nil {
		return unlimited, err
	}
	n, ok := parseMemory(content)
	if !ok {
		return unlimited, file.Malformed(content, "a number of bytes")
	}
	return n, nil
}

// MemoryLevel describes one cgroup of a chain.
type MemoryLevel struct {
	Path      string
	Dir       string
	File      string // that holds Max
	Max, High int64  // negative if there is none
	Swap      int64  // that it may use on top of Max: negative for any amount, 0 if unknown
	Err       error  // why Max or High could not be read
}

// MemoryLevels describes the process's cgroup and then each visible ancestor.
func (p *Process) MemoryLevels() []MemoryLevel {
	g, err := p.memoryGroup()
	if err != nil {
		return nil
	}
	levels := make([]MemoryLevel, len(g.dirs))
	for i := range levels {
		l := MemoryLevel{Path: g.path(i), Dir: g.via + g.dirs[i], File: g.hard[i].Path(), High: unlimited}
		read := func(file *kfile.File) int64 {
			n, err := readBytes(&p.buf, file)
			if err != nil && !kfile.Missing(err) {
				l.Err = err
			}
			return n
		}
		l.Max = read(&g.hard[i])
		if !g.v1() {
			l.High = read(&g.high[i])
		}
		if l.Max >= 0 {
			l.Swap = g.readSwap(&p.buf, i, l.Max)
		}
		levels[i] = l
	}
	return levels
}

func (g *memoryGroup) readSwap(buf *kfile.Buffer, level int, limit int64) int64 {
	file, included := g.file(level, "memory.swap.max"), int64(0)
	if g.v1() {
		file, included = g.file(level, "memory.memsw.limit_in_bytes"), limit
	}
	n, err := readBytes(buf, &file)
	switch {
	case err != nil:
		return 0
	case n < 0:
		return unlimited
	}
	return max(0, n-included)
}
