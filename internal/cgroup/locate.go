package cgroup

import (
	"errors"
	"fmt"
	"strings"

	"github.com/fitprocs/fitprocs/internal/kfile"
)

// ErrUnreachable means that the process is in a cgroup that no mount shows.
var ErrUnreachable = errors.New("no mount shows it")

// chain is a located cgroup and its visible ancestors. With neither dirs nor
// err, the controller does not exist and so sets no limit.
type chain struct {
	host    *Host
	via     string
	place   place
	mounted hierarchies // all that share the mount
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

// present returns an error unless the process's own directory is still a
// cgroup. It tells a controller that is not enabled, whose files are missing
// too, from a cgroup that was removed or unmounted.
func (c *chain) present(buf *kfile.Buffer) error {
	// Some cgroup.procs cannot be read and others are long, so only look.
	err := buf.Exists(&c.procs)
	if kfile.Missing(err) {
		// Copied trees leave that file out.
		if dir := c.file(0, ""); dir.HasEntries() {
			return nil
		}
	}
	return err
}

// locate finds a controller's chain. Another process's cgroup is sought
// through our own mounts first, which on a host show every ancestor, and then
// through that process's.
func (p *Process) locate(c controller) chain {
	where := p.member.places[c]
	if where == (place{}) {
		if p.member.oddLine != "" {
			return chain{err: p.cgroupFile.Garbled([]byte(p.member.oddLine), "ID:CONTROLLERS:PATH")}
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

// reach returns the longest chain that can really be read. Failing that, one
// whose own directory is denied may still show its ancestors' limits.
func (p *Process) reach(table *mountTable, via string, where place) (found chain, ok bool) {
	var firstErr error
	for _, v := range table.views(where) {
		c := chain{host: p.host, via: via, place: where, mounted: v.mounted, dirs: make([]string, v.ancestors+1)}
		for i, dir := 0, v.dir; i < len(c.dirs); i, dir = i+1, parentDir(dir) {
			c.dirs[i] = dir
		}
		c.procs = c.file(0, "cgroup.procs")
		err := c.present(&p.buf)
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

// ownMounts returns the reader's own table. Without one, the other process's
// is tried next, so an error only leaves it empty.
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
