package cgroup

import (
	"bytes"
	"path"
	"strings"
)

// mountLine is one line of mountinfo, still escaped. See proc_pid_mountinfo(5):
//
//	36 35 0:29 /docker/4f1c /sys/fs/cgroup/cpu ro master:1 - cgroup cgroup rw,cpu
//	ID PARENT DEVICE ROOT POINT OPTIONS [OPTIONAL...] - TYPE SOURCE SUPER-OPTIONS
//
// Single spaces separate the fields, and a field may be empty.
type mountLine struct {
	id, parent  uint64
	root, point []byte
	rest        []byte // from OPTIONS on
}

func parseMountLine(line []byte) (mountLine, bool) {
	var fields [5][]byte
	for i := range fields {
		end := bytes.IndexByte(line, ' ')
		if end < 0 {
			return mountLine{}, false
		}
		fields[i], line = line[:end], line[end+1:]
	}
	id, idOK := parseUint(fields[0])
	parent, parentOK := parseUint(fields[1])
	return mountLine{id, parent, fields[3], fields[4], line}, idOK && parentOK && bytes.HasPrefix(fields[4], []byte("/"))
}

// hierarchies returns the cgroup hierarchies that the line mounts, of those that this
// package reads.
func (l mountLine) hierarchies() hierarchies {
	_, tail, _ := bytes.Cut(l.rest, []byte(" - "))
	fsType, tail, _ := bytes.Cut(tail, []byte{' '})
	switch string(fsType) {
	case "cgroup2":
		return unified
	case "cgroup":
		_, options, _ := bytes.Cut(tail, []byte{' '})
		return v1Hierarchies(options)
	}
	return 0
}

// appendUnescaped decodes the \ooo that stands for a space, tab, newline or
// backslash.
func appendUnescaped(dst, field []byte) []byte {
	isOctal := func(c byte) bool { return '0' <= c && c <= '7' }
	for {
		i := bytes.IndexByte(field, '\\')
		if i < 0 {
			return append(dst, field...)
		}
		dst, field = append(dst, field[:i]...), field[i+1:]
		if len(field) >= 3 && '0' <= field[0] && field[0] <= '3' && isOctal(field[1]) && isOctal(field[2]) {
			dst, field = append(dst, (field[0]-'0')<<6|(field[1]-'0')<<3|(field[2]-'0')), field[3:]
		} else {
			dst = append(dst, '\\')
		}
	}
}

// mount is a parsed line of mountinfo.
type mount struct {
	id, parent  uint64
	line        int // its position in the table
	hierarchies hierarchies
	root, point string
}

// dirOf returns the directory of the cgroup p under this mount, and how many of p's
// ancestors the mount shows too.
func (m mount) dirOf(p place) (dir string, ancestors int, ok bool) {
	if m.hierarchies&p.hierarchy == 0 {
		return "", 0, false
	}
	rest, ok := below(m.root, p.path)
	if !ok {
		return "", 0, false
	}
	if rest == "" {
		return m.point, 0, true
	}
	rest = path.Clean(rest)
	return strings.TrimSuffix(m.point, "/") + rest, strings.Count(rest, "/"), true
}
