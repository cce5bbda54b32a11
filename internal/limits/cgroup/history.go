package cgroup

// MemoryHistory is what a cgroup has counted since it was made.
type MemoryHistory struct {
	Kills int64 // of its processes, for lack of memory
	Peak  int64 // which includes file cache; 0 if the kernel does not keep it
}

// MemoryHistory reads that of the process's own cgroup. What cannot be read is zero.
func (p *Process) MemoryHistory() MemoryHistory {
	g, err := p.memoryGroup()
	if err != nil || len(g.dirs) == 0 {
		return MemoryHistory{}
	}
	events, peak := g.file(0, "memory.events"), g.file(0, "memory.peak")
	if g.v1() {
		events, peak = g.file(0, "memory.oom_control"), g.file(0, "memory.max_usage_in_bytes")
	}
	content, _ := p.buf.Read(&events)
	kills, _ := counter(content, "oom_kill ")
	return MemoryHistory{kills, p.readOptionalNumber(&peak)}
}
