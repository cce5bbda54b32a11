package inspect

import (
	"strings"

	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
)

// readChains describes the process's cgroup and its ancestors. It skips the CPU or the
// memory chain if w replaces that limit.
func (s *Snapshot) readChains(root string, group *cgroup.Process, w WhatIf) {
	describe := func(path, dir, file string, limited bool, err error) Cgroup {
		return Cgroup{
			Path: Printable(path), Dir: Printable(dir), File: Printable(file), Unreadable: err != nil,
			ReadOnly: limited && isReadOnly(root+dir), AbovePod: s.Owner.PodUID != "" && !strings.Contains(path, "pod"+s.Owner.PodUID[:8]),
		}
	}
	if w.CPUs == 0 {
		for i, l := range group.CPULevels() {
			level := CPULevel{
				Cgroup: describe(l.Path, l.Dir, l.File, l.Cores > 0, l.Err),
				Cores:  l.Cores, Period: l.Period, Burst: l.Burst, Weight: l.Weight, Throttling: l.Throttling,
			}
			if l.Cores > 0 {
				level.Usage, _ = group.Meter(i).Usage()
			}
			s.Limits.CPUChain = append(s.Limits.CPUChain, level)
		}
	}
	if w.Memory > 0 {
		return
	}
	for i, l := range group.MemoryLevels() {
		level := MemoryLevel{Cgroup: describe(l.Path, l.Dir, l.File, l.Max >= 0, l.Err), Max: l.Max, High: l.High, Swap: l.Swap}
		if l.Max >= 0 {
			use, _ := group.Use(i) // if it cannot be read, it counts as 0
			level.Used = use.Held
		}
		s.Limits.MemoryChain = append(s.Limits.MemoryChain, level)
	}
	if memory, _ := group.Memory(); memory.Level == cgroup.HiddenLevel {
		// In a pod, a hidden limit must be the node's, because Kubernetes copies the
		// pod's own limit down to its containers.
		s.Limits.HiddenMemory = MemoryLevel{Cgroup: Cgroup{File: Printable(memory.Source), ReadOnly: true, AbovePod: s.InPod}, Max: memory.Bytes, High: -1}
	}
}
