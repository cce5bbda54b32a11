package fix

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// line is a fix in the making. Outside text in its commands is quoted for the shell.
type line struct{ commands, remarks []string }

func (l *line) runf(format string, args ...any) {
	l.commands = append(l.commands, fmt.Sprintf(format, args...))
}

func (l *line) remarkf(format string, args ...any) {
	if remark := fmt.Sprintf(format, args...); remark != "" && !slices.Contains(l.remarks, remark) {
		l.remarks = append(l.remarks, remark)
	}
}

// Render returns c as one line: what to paste, then a comment with what no
// command can do from here, whether it takes a restart, and any advice.
func (c Change) Render(p Place) string {
	var l line
	if !p.InPod {
		l.limits(c, p)
		l.variables(c, p)
	} else if c.altersLimit() || c.altersVariables() {
		l.pod(c, p)
	}
	if c.Code != "" {
		l.remarkf("in the source, then rebuild and restart: %s", c.Code)
	}
	l.remarkf("%s", c.Advice)
	text := strings.Join(l.commands, " && ")
	if len(l.remarks) > 0 {
		text = strings.TrimSpace(text + "  # " + strings.Join(l.remarks, "; "))
	}
	return text
}

func (c Change) altersVariables() bool { return len(c.Set)+len(c.Unset) > 0 }

// assignments returns NAME=VALUE for each variable to set, in order.
func (c Change) assignments() (all []string) {
	for _, name := range slices.Sorted(maps.Keys(c.Set)) {
		all = append(all, name+"="+cli.ShellQuote(c.Set[name]))
	}
	return all
}

// pod offers no patch: one to a pod is lost with the pod, and only the API server
// knows what owns it.
func (l *line) pod(c Change, p Place) {
	whose := "the container's"
	if c.OnParent {
		whose = "the pod's"
	}
	var steps []string
	if c.CPULimit > 0 {
		steps = append(steps, fmt.Sprintf("raise %s CPU limit to %s", whose, quantity.FormatNumber(c.CPULimit)))
	}
	if c.MemoryLimit > 0 {
		steps = append(steps, fmt.Sprintf("raise %s memory limit to %s", whose, quantity.FormatBytes(c.MemoryLimit)))
	}
	for _, assignment := range c.assignments() {
		steps = append(steps, "set "+assignment)
	}
	for _, name := range c.Unset {
		steps = append(steps, "remove "+cli.ShellQuote(name))
	}
	what := strings.Join(steps, " and ")
	if p.Pod == "" {
		l.remarkf("in the pod's workload, %s, which restarts its pods; kubectl fitprocs doctor prints the patch", what)
		return
	}
	l.runf("kubectl fitprocs doctor -n %s %s", cli.ShellQuote(p.Namespace), cli.ShellQuote("pod/"+p.Pod))
	l.remarkf("prints the patch to %s in the pod's workload, which restarts its pods", what)
}

func (l *line) limits(c Change, p Place) {
	if p.inDocker() && !c.OnParent {
		l.dockerLimits(c, p)
		return
	}
	if c.CPULimit > 0 {
		l.limit(p.CPU, "CPU limit to "+quantity.FormatNumber(c.CPULimit), fmt.Sprintf("CPUQuota=%.0f%%", c.CPULimit*100), p.quota(c.CPULimit))
	}
	if c.MemoryLimit > 0 {
		l.limit(p.Memory, "memory limit to "+quantity.FormatBytes(c.MemoryLimit), fmt.Sprint("MemoryMax=", c.MemoryLimit), c.MemoryLimit)
	}
}

// quota converts CPUs to microseconds a period.
func (p Place) quota(cpus float64) int64 { return int64(cpus*float64(p.Period.Microseconds()) + 0.5) }

func (l *line) limit(at Limit, inWords, property string, value int64) {
	switch u, isUnit := unitOf(at.Cgroup); {
	case isUnit:
		l.runf("%s set-property -- %s %s", u.systemctl(), cli.ShellQuote(u.name), property)
		l.asUser(u)
	case at.ReadOnly || at.File == "":
		l.remarkf("raise the %s where it is set, since the cgroup cannot be written from here", inWords)
	default:
		l.runf("echo %d > %s", value, cli.ShellQuote(at.File))
	}
}

func (l *line) asUser(u unit) {
	if u.uid != "" {
		l.remarkf("as user %s", cli.ShellQuote(u.uid))
	}
}

func (l *line) dockerLimits(c Change, p Place) {
	if c.MemoryLimit > 0 {
		// Docker refuses a limit above the one for memory and swap together.
		l.runf("docker update --memory %[1]d --memory-swap %[1]d %s", c.MemoryLimit, p.ContainerID)
	}
	if c.CPULimit == 0 {
		return
	}
	// Docker refuses to mix --cpus with --cpu-quota, and at the period that --cpus
	// uses, the cgroup does not show which of them the container was given.
	update := fmt.Sprintf("docker update --cpu-quota %d %s", p.quota(c.CPULimit), p.ContainerID)
	if p.Period == 100*time.Millisecond {
		update = fmt.Sprintf("docker update --cpus %s %s 2>/dev/null || %s", quantity.FormatNumber(c.CPULimit), p.ContainerID, update)
	}
	l.runf("%s", update)
}

func (l *line) variables(c Change, p Place) {
	switch service, isService := p.service(); {
	case !c.altersVariables():
	case p.inDocker():
		flags := c.assignments()
		for _, name := range c.Unset {
			flags = append(flags, cli.ShellQuote(name)+"=") // empty counts as unset, and beats the image's value
		}
		l.remarkf("recreate the container with --env %s (a restart alone keeps the old variables)", strings.Join(flags, " --env "))
	case isService:
		l.dropIns(c, service)
	default:
		for _, assignment := range c.assignments() {
			l.runf("%s", assignment)
		}
		for _, name := range c.Unset {
			l.runf("unset %s", cli.ShellQuote(name))
		}
		l.remarkf("in the program's environment; then restart it")
	}
}

// dropIns gives each variable a file of its own, so that one fix keeps another's.
func (l *line) dropIns(c Change, u unit) {
	dir := "/etc/systemd/system/"
	if u.uid != "" {
		dir = "~/.config/systemd/user/"
	}
	dir += cli.ShellQuote(u.name + ".d")
	l.runf("mkdir -p %s", dir)
	write := func(name, key, value string) {
		setting := key + "=" + strings.ReplaceAll(strconv.Quote(value), "%", "%%")
		l.runf(`printf '%%s\n' '[Service]' %s > %s/%s`, cli.ShellQuote(setting), dir, cli.ShellQuote("fitprocs-"+url.PathEscape(name)+".conf"))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Set)) {
		write(name, "Environment", name+"="+c.Set[name])
	}
	for _, name := range c.Unset {
		write(name, "UnsetEnvironment", name)
	}
	l.runf("%[1]s daemon-reload && %[1]s restart -- %s", u.systemctl(), cli.ShellQuote(u.name))
	l.asUser(u)
	l.remarkf("this restarts the service")
}
