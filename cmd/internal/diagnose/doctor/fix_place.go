package doctor

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
)

// Place says where a process runs, which decides the command that changes it.
type Place struct {
	InPod          bool
	Namespace, Pod string // if they are known
	ContainerID    string // as Docker shows it
	Cgroup         string // the path of the process's own cgroup

	// CPU and Memory are the limits that a change would alter.
	CPU, Memory inspect.Cgroup
	Period      time.Duration // of the CPU limit
	Swap        int64         // that is allowed on top of the memory limit; negative for any amount
}

func (p Place) inDocker() bool { return p.ContainerID != "" && strings.Contains(p.Cgroup, "docker") }

// unit is a systemd service, scope or slice.
type unit struct {
	name string
	uid  string // of the user whose own systemd runs it, or ""
}

// unitOf returns the unit that is exactly this cgroup.
func unitOf(cgroup string) (unit, bool) {
	parents, name := path.Split(cgroup)
	u := unit{name: name}
	for parent := range strings.SplitSeq(parents, "/") {
		if uid, ok := strings.CutPrefix(parent, "user@"); ok {
			u.uid = strings.TrimSuffix(uid, ".service")
		}
	}
	return u, slices.Contains([]string{".service", ".scope", ".slice"}, path.Ext(name))
}

// service returns the systemd service that gave the process its environment, if one
// did. A scope does not count, because something else started its processes, and
// neither does user@.service, which holds a user's whole session.
func (p Place) service() (unit, bool) {
	for cgroup := p.Cgroup; p.ContainerID == "" && len(cgroup) > 1; cgroup = path.Dir(cgroup) {
		if u, ok := unitOf(cgroup); ok {
			return u, path.Ext(u.name) == ".service" && !strings.HasPrefix(u.name, "user@")
		}
	}
	return unit{}, false
}

func (u unit) systemctl() string {
	if u.uid != "" {
		return "systemctl --user"
	}
	return "systemctl"
}
