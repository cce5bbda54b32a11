package cgroup

import (
	"path"
	"slices"
	"strings"
	"unsafe"

	"github.com/fitprocs/fitprocs/internal/limits/kfile"
)

// These keep memory use constant however many mounts there are. A real process has only
// a few of each.
const (
	maxCandidates = 16 // for each hierarchy
	maxNeighbours = 1024
)

// mountTable is the part of mountinfo that decides where cgroups can be read.
type mountTable struct {
	cgroups    []mount
	neighbours []mount     // mounts of any type that one of cgroups may be mounted on, or hidden by
	seen       hierarchies // all that are mounted, kept or not
	partial    bool        // some cgroup mounts were dropped, because of maxCandidates
}

// readMounts keeps the cgroup mounts that contain one of places, or any cgroup
// mount if places is nil.
func readMounts(file *kfile.File, places []place) (*mountTable, error) {
	t := &mountTable{cgroups: make([]mount, 0, 4), neighbours: make([]mount, 0, 8)}
	var buf kfile.Buffer
	scratch := make([]byte, 0, 256)
	// scan calls visit for each mount. The mount's strings point into scratch, so that the
	// many lines which are not kept allocate nothing. To keep one, clone it.
	scan := func(visit func(mount)) error {
		n := 0
		return buf.Lines(file, func(line []byte) {
			n++
			if l, ok := parseMountLine(line); ok {
				scratch = appendUnescaped(scratch[:0], l.root)
				split := len(scratch)
				scratch = appendUnescaped(scratch, l.point)
				text := unsafe.String(unsafe.SliceData(scratch), len(scratch))
				visit(mount{l.id, l.parent, n, l.hierarchies(), text[:split], text[split:]})
			}
		})
	}

	err := scan(func(m mount) {
		t.seen |= m.hierarchies
		contains := func(p place) bool {
			_, ok := below(m.root, p.path)
			return ok && m.hierarchies&p.hierarchy != 0 || m.unnamedLevels(p) > 0
		}
		if m.hierarchies != 0 && (places == nil || slices.ContainsFunc(places, contains)) {
			t.addCandidate(m)
		}
	})
	if err != nil || len(t.cgroups) == 0 {
		return t, err
	}
	// mountinfo is not in the order of mounting, so it takes a second pass to find the
	// mounts that hide these.
	return t, scan(t.addNeighbour)
}

// clone returns a copy of m that does not point into the scan's buffer. It also cleans
// the mount point, so that ".." cannot lead out of a copied tree.
func (m mount) clone() mount {
	m.root, m.point = strings.Clone(m.root), path.Clean(strings.Clone(m.point))
	return m
}

// addCandidate keeps m, unless there are already maxCandidates mounts of its hierarchy
// that show at least as many ancestors.
func (t *mountTable) addCandidate(m mount) {
	sameHierarchy, worst := 0, -1
	for i, c := range t.cgroups {
		if c.hierarchies != m.hierarchies {
			continue
		}
		if c.id == m.parent && c.point == m.point {
			if c.root != m.root {
				t.cgroups[i] = m.clone()
			} else {
				t.cgroups[i].id, t.cgroups[i].parent, t.cgroups[i].line = m.id, m.parent, m.line
			}
			return
		}
		sameHierarchy++
		if worst < 0 || len(c.root) >= len(t.cgroups[worst].root) {
			worst = i
		}
	}
	if sameHierarchy < maxCandidates {
		t.cgroups = append(t.cgroups, m.clone())
		return
	}
	t.partial = true
	if len(m.root) < len(t.cgroups[worst].root) {
		t.cgroups[worst] = m.clone()
	}
}

func (t *mountTable) addNeighbour(m mount) {
	if m.point == "/" || len(t.neighbours) == maxNeighbours {
		return // a mount over "/" hides nothing, since lookups start at the process's root
	}
	for _, c := range t.cgroups {
		if m.id == c.id {
			t.neighbours = append(t.neighbours, c)
			return
		}
	}
	for _, c := range t.cgroups {
		if _, above := below(m.point, c.point); above || m.parent == c.id {
			t.neighbours = append(t.neighbours, m.clone())
			return
		}
	}
}

// view is one way to reach a cgroup.
type view struct {
	dir       string
	ancestors int
	mounted   hierarchies
}

// views returns the ways to reach p, the one with most ancestors first.
func (t *mountTable) views(p place) []view {
	var views []view
	for _, m := range t.cgroups {
		if dir, ancestors, ok := m.dirOf(p); ok && !t.isHidden(m, p, dir) {
			views = append(views, view{dir, ancestors, m.hierarchies})
		}
	}
	slices.SortStableFunc(views, func(a, b view) int { return b.ancestors - a.ancestors })
	return views
}

// isHidden reports whether another mount hides dir, so that a lookup of it would end
// outside m.
func (t *mountTable) isHidden(m mount, p place, dir string) bool {
	for _, inside := range t.neighbours {
		if _, onTheWay := below(inside.point, dir); onTheWay && inside.parent == m.id && inside.id != m.id {
			// LXC binds a cgroup onto its own directory, which changes nothing.
			if same, _, _ := inside.dirOf(p); same != dir {
				return true
			}
		}
	}
	// Go up through the mounts that m is mounted on. At each step, a sibling that is
	// mounted higher up the same path hides m. The loop is bounded in case the table has a
	// cycle.
	for range t.neighbours {
		parent := -1
		for i, other := range t.neighbours {
			if other.id == m.id {
				continue
			}
			if other.id == m.parent {
				parent = i
			} else if _, above := below(other.point, m.point); above && other.parent == m.parent &&
				(other.point != m.point || other.line > m.line) {
				return true
			}
		}
		if parent < 0 {
			break
		}
		m = t.neighbours[parent]
	}
	return false
}
