package cgroup

import (
	"bytes"
	"strings"
)

// controller indexes the controllers that matter here.
type controller int

const (
	cpu controller = iota
	cpuacct
	memory
	numControllers
)

var controllerNames = [numControllers]string{"cpu", "cpuacct", "memory"}

// hierarchies is a set of the v1 controllers above, plus the v2 hierarchy.
type hierarchies uint8

const unified hierarchies = 1 << numControllers

// v1Hierarchies reads a comma-separated list of controllers or mount options.
func v1Hierarchies(list []byte) hierarchies {
	var set hierarchies
	for len(list) > 0 {
		var name []byte
		name, list, _ = bytes.Cut(list, []byte{','})
		for c, known := range controllerNames {
			if string(name) == known {
				set |= 1 << c
			}
		}
	}
	return set
}

// place is a process's cgroup for one controller, as /proc/PID/cgroup gives it. The zero
// value means that there is none.
type place struct {
	hierarchy hierarchies
	path      string
}

// membership is the content of /proc/PID/cgroup.
type membership struct {
	places        [numControllers]place
	hasV1         bool
	malformedLine string // the first line that could not be parsed
}

// parseMembership reads lines of "ID:CONTROLLERS:PATH", as in cgroups(7):
//
//	3:cpu,cpuacct:/docker/4f1c
//	0::/system.slice/app.service
//
// The path is not escaped and may hold colons. A controller that no v1 line
// names belongs to the v2 hierarchy.
func parseMembership(content string) membership {
	var m membership
	var v2 place
	for content != "" {
		var line string
		line, content, _ = strings.Cut(content, "\n")
		id, rest, _ := strings.Cut(line, ":")
		list, path, _ := strings.Cut(rest, ":")
		_, numeric := parseUint([]byte(id))
		switch {
		case line == "":
		case !numeric || !strings.HasPrefix(path, "/"):
			if m.malformedLine == "" {
				m.malformedLine = line
			}
		case id == "0" && list == "":
			v2 = place{unified, path}
		default:
			m.hasV1 = true
			set := v1Hierarchies([]byte(list))
			for c := range m.places {
				if set&(1<<c) != 0 {
					m.places[c] = place{1 << c, path}
				}
			}
		}
	}
	for _, c := range [...]controller{cpu, memory} {
		if m.places[c] == (place{}) {
			m.places[c] = v2
		}
	}
	return m
}

// below returns the rest of path after dir, if path is dir or lies inside it.
// A rest with ".." leaves the cgroup namespace, where no mount can follow.
func below(dir, path string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(strings.TrimSuffix(path, "/"), strings.TrimSuffix(dir, "/"))
	if !ok || (rest != "" && rest[0] != '/') || strings.Contains(rest, "/../") || strings.HasSuffix(rest, "/..") {
		return "", false
	}
	return rest, true
}
