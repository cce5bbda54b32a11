package cgroup

import (
	"errors"
	"fmt"
	"strings"

	"github.com/fitprocs/fitprocs/internal/limits/kfile"
)

// ErrUnreachable means that the process is in a cgroup that no mount shows.
var ErrUnreachable = errors.New("no mount shows it")

// chain is a cgroup and its visible ancestors. If both dirs and err are empty, the
// controller does not exist, and so sets no limit.
type chain struct {
	host    *Host
	via     string // "", or the /proc/PID/root through which dirs are reached
	place   place
	mounted hierarchies // all the controllers on this mount
	dirs    []string    // the process's own first
	procs   kfile.File  // in dirs[0]
	err     error
}

func (c *chain) v1() bool { return c.place.hierarchy != unified }

func (c *chain) file(level int, name string) kfile.File {
	return c.host.file(c.via, c.dirs[level], name)
}

// files names one file at every level.
func (c *chain) files(name string) []kfile.File {
	files := make([]kfile.File, len(c.dirs))
	for level := range files {
		files[level] = c.file(level, name)
	}
	return files
}

// path returns the cgroup path of a level.
func (c *chain) path(level int) string {
	path := strings.TrimSuffix(c.place.path, "/")
	for ; level > 0; level-- {
		path = parentDir(path)
	}
	if path == "" {
		return "/"
	}
	return path
}

func parentDir(dir string) string { return dir[:max(strings.LastIndexByte(dir, '/'), 0)] }

// checkExists returns an error unless the process's own directory is still a cgroup. A
// missing limit file means "no limit" if the controller is merely not enabled, but not
// if the cgroup was removed or unmounted; this tells the two apart.
func (c *chain) checkExists(buf *kfile.Buffer) error {
	// Only check that cgroup.procs exists, since it may be unreadable or very long.
	err := buf.Exists(&c.procs)
	if kfile.Missing(err) {
		// Copied trees leave that file out.
		if dir := c.file(0, ""); dir.HasEntries() {
			return nil
		}
	}
	return err
}

// locate finds a controller's chain. For another process it first tries the caller's own
// mounts, which on a host show every ancestor, and then that process's mounts.
func (p *Process) locate(c controller) chain {
	where := p.member.places[c]
	if where == (place{}) {
		if p.member.malformedLine != "" {
			return chain{err: p.cgroupFile.Malformed([]byte(p.member.malformedLine), "ID:CONTROLLERS:PATH")}
		}
		return chain{}
	}
	via := ""
	if p.procDir != selfDir {
		table := p.host.ownMounts(p.member)
		if found, ok := p.reachFromOutside(table, "", where); ok {
			return found
		}
		if found, ok := p.reach(table, "", where); ok {
			return found
		}
		via = p.procDir + "/root"
	}
	if p.own == nil {
		file := p.host.file("", p.procDir, "mountinfo")
		var table *mountTable
		err := p.buf.Attempt(&file, func() (err error) {
			table, err = readMounts(&file, p.member.places[:])
			return err
		})
		if err != nil {
			p.retry.now = true
			return chain{err: p.buf.Note(err)}
		}
		p.own = table
	}
	found, ok := p.reach(p.own, via, where)
	if ok || found.err != nil {
		return found
	}
	if via != "" {
		if found, ok := p.reachFromOutside(p.own, via, where); ok {
			return found
		}
	}
	if where.hierarchy == unified && p.member.hasV1 && p.own.seen&unified == 0 && p.own.seen != 0 {
		return chain{} // a v1 host on which this controller is switched off
	}
	return chain{err: fmt.Errorf("the %s cgroup is %q, but %w in %s/mountinfo", controllerNames[c], where.path, ErrUnreachable, p.procDir)}
}

// reach returns the longest chain that can be read through the mounts in table. If there
// is none, it returns one whose own directory is denied, because its ancestors' limits
// may still be readable.
func (p *Process) reach(table *mountTable, via string, where place) (found chain, ok bool) {
	var firstErr error
	for _, v := range table.views(where) {
		c := chain{host: p.host, via: via, place: where, mounted: v.mounted, dirs: make([]string, v.ancestors+1)}
		for i, dir := 0, v.dir; i < len(c.dirs); i, dir = i+1, parentDir(dir) {
			c.dirs[i] = dir
		}
		c.procs = c.file(0, "cgroup.procs")
		err := c.checkExists(&p.buf)
		if err == nil {
			return c, true
		}
		if kfile.Denied(err) && via == "" && found.dirs == nil {
			found = c
		}
		if firstErr == nil {
			firstErr = err
		}
	}
	if found.dirs != nil {
		return found, true
	}
	if firstErr != nil {
		p.retry.now = p.retry.now || !kfile.Missing(firstErr)
		if kfile.Missing(firstErr) {
			firstErr = fmt.Errorf("%w: %w", ErrUnreachable, firstErr)
		}
		firstErr = fmt.Errorf("the cgroup is %q, but %w", where.path, firstErr)
	}
	return chain{err: firstErr}, false
}

// ownMounts returns the calling process's mount table. An error just leaves it empty,
// because the other process's table is tried next.
func (h *Host) ownMounts(m membership) *mountTable {
	read := func(places []place) *mountTable {
		file := h.file("", selfDir, "mountinfo")
		table, _ := readMounts(&file, places)
		return table
	}
	if h.mounts == nil {
		h.mounts = read(nil)
	}
	if h.mounts.partial {
		return read(m.places[:])
	}
	return h.mounts
}
