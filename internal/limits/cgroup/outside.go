package cgroup

import (
	"bytes"
	"os"
	"slices"
	"strings"
)

// This file finds another process's cgroup from inside a cgroup namespace. There, the
// kernel gives the other process's path relative to the namespace's root, such as
// "/../../pod7/app", and gives the root of a mount of the host's tree as "/../../../..".
// It does not reveal the names of the directories between the two. They are found by
// searching for the cgroup whose cgroup.procs lists the process.

// maxSearched bounds that search. A node's pods have a few hundred cgroups.
const maxSearched = 4096

// splitDotDots returns the number of leading "/.." in a path, and the rest.
func splitDotDots(path string) (steps int, rest string) {
	for rest = path; rest == "/.." || strings.HasPrefix(rest, "/../"); steps++ {
		rest = rest[len("/.."):]
	}
	return steps, strings.TrimSuffix(rest, "/")
}

// unnamedLevels returns how many directories with unknown names lie between m's root and
// p.
func (m mount) unnamedLevels(p place) int {
	rootSteps, rootRest := splitDotDots(m.root)
	steps, _ := splitDotDots(p.path)
	if rootRest != "" || m.hierarchies&p.hierarchy == 0 {
		return 0
	}
	return max(rootSteps-steps, 0)
}

// reachFromOutside is like reach, for mounts with unnamed levels.
func (p *Process) reachFromOutside(table *mountTable, via string, where place) (chain, bool) {
	_, rest := splitDotDots(where.path)
	for _, m := range table.cgroups {
		levels := m.unnamedLevels(where)
		if levels == 0 {
			continue
		}
		listsProcess := func(names string) bool {
			file := p.host.file(via, m.point+names+rest, "cgroup.procs")
			content, _ := p.buf.Read(&file)
			pid := strings.TrimPrefix(p.procDir, "/proc/")
			return slices.ContainsFunc(bytes.Fields(content), func(field []byte) bool { return string(field) == pid })
		}
		// The names are those of the caller's own ancestors, so they can be reused for other
		// processes.
		names, known := p.host.ancestors[levels]
		if !known || !listsProcess(names) {
			candidates := subdirectories(p.host.root+via+m.point, levels)
			i := slices.IndexFunc(candidates, listsProcess)
			if i < 0 {
				continue
			}
			names = candidates[i]
			if p.host.ancestors == nil {
				p.host.ancestors = map[int]string{}
			}
			p.host.ancestors[levels] = names
		}
		m.root = "/"
		if found, ok := p.reach(&mountTable{cgroups: []mount{m}}, via, place{where.hierarchy, names + rest}); ok {
			return found, true
		}
	}
	return chain{}, false
}

// subdirectories lists the directories that lie depth levels below top.
func subdirectories(top string, depth int) []string {
	paths := []string{""}
	for ; depth > 0; depth-- {
		var deeper []string
		for _, path := range paths {
			entries, _ := os.ReadDir(top + path) // a directory that was just removed counts as empty
			for _, entry := range entries {
				if entry.IsDir() && len(deeper) < maxSearched {
					deeper = append(deeper, path+"/"+entry.Name())
				}
			}
		}
		paths = deeper
	}
	return paths
}
