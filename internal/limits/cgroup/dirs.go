package cgroup

import "errors"

// Dirs are the directories of a process's cgroups. Each list starts with the
// process's own, and ends with the highest that is visible. On v2 the three are
// the same. On v1 a controller that is not mounted has none.
type Dirs struct {
	V1                   bool
	CPU, CPUAcct, Memory []string
}

// Dirs locates the process's cgroups, for a caller that makes or lists cgroups.
func (p *Process) Dirs() (Dirs, error) {
	if p.err != nil {
		return Dirs{}, p.err
	}
	first := p.locate(cpu)
	if first.err == nil && len(first.dirs) == 0 {
		first.err = errors.New("no cgroup file system with the cpu controller is mounted")
	}
	paths := func(c chain) (all []string) {
		if c.v1() != first.v1() {
			return nil
		}
		for _, dir := range c.dirs {
			all = append(all, c.via+dir)
		}
		return all
	}
	return Dirs{first.v1(), paths(first), paths(p.locate(cpuacct)), paths(p.locate(memory))}, first.err
}
