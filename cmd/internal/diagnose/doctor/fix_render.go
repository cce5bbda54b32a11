package doctor

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// fixLine collects the commands and the comments of a fix. Names that come from the
// inspected process must be quoted for the shell before they go into a command.
type fixLine struct{ commands, comments []string }

func (l *fixLine) commandf(format string, args ...any) {
	l.commands = append(l.commands, fmt.Sprintf(format, args...))
}

func (l *fixLine) commentf(format string, args ...any) {
	if comment := fmt.Sprintf(format, args...); comment != "" && !slices.Contains(l.comments, comment) {
		l.comments = append(l.comments, comment)
	}
}

// Render returns c as one line to paste into a shell. After the commands, a comment
// gives the steps that no command can take from here, whether a restart is needed, and
// any advice.
func (c Change) Render(p Place) string {
	var l fixLine
	if !p.InPod {
		l.limits(c, p)
		l.variables(c, p)
		l.restart(c, p)
	} else if c.AltersLimit() || c.AltersVariables() || c.Restart {
		l.pod(c, p)
	}
	if c.Code != "" {
		l.commentf("change the program's source, then rebuild and restart it: %s", c.Code)
	}
	l.commentf("%s", c.Advice)
	text := strings.Join(l.commands, " && ")
	if len(l.comments) > 0 {
		text = strings.TrimSpace(text + "  # " + strings.Join(l.comments, "; "))
	}
	return text
}

// assignments returns NAME=VALUE for each variable to set, in order.
func (c Change) assignments() (all []string) {
	for _, name := range slices.Sorted(maps.Keys(c.Set)) {
		all = append(all, name+"="+cli.ShellQuote(c.Set[name]))
	}
	return all
}

// pod refers the user to the kubectl plugin. The patch belongs on the pod's workload,
// or it would be lost with the pod, and only the API server knows which that is.
func (l *fixLine) pod(c Change, p Place) {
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
	what := strings.Join(steps, " and ") + " in the pod's workload"
	if len(steps) == 0 {
		what = "roll out the pod's workload again"
	}
	if p.Pod == "" {
		l.commentf("%s, such as its Deployment, which restarts its pods; kubectl fitprocs doctor prints the command for that", what)
		return
	}
	l.commandf("kubectl fitprocs doctor -n %s %s", cli.ShellQuote(p.Namespace), cli.ShellQuote("pod/"+p.Pod))
	l.commentf("this prints the command to %s, which restarts its pods", what)
}

func (l *fixLine) limits(c Change, p Place) {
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

func (l *fixLine) limit(at inspect.Cgroup, inWords, property string, value int64) {
	switch u, isUnit := unitOf(at.Path); {
	case isUnit:
		l.commandf("%s set-property -- %s %s", u.systemctl(), cli.ShellQuote(u.name), property)
		l.asUser(u)
	case at.ReadOnly || at.File == "":
		l.commentf("raise the %s in whatever configures this cgroup, since its files cannot be written from here", inWords)
	default:
		l.commandf("echo %d > %s", value, cli.ShellQuote(at.File))
	}
}

func (l *fixLine) asUser(u unit) {
	if u.uid != "" {
		l.commentf("run this as user %s", cli.ShellQuote(u.uid))
	}
}

// memoryFlags keeps the swap that a container may use. Docker counts that together with the
// memory, and refuses a memory limit above the sum.
func (p Place) memoryFlags(limit int64) string {
	withSwap := limit + p.Swap
	if p.Swap < 0 {
		withSwap = -1
	}
	return fmt.Sprintf("--memory %d --memory-swap %d", limit, withSwap)
}

func (l *fixLine) dockerLimits(c Change, p Place) {
	if c.MemoryLimit > 0 {
		l.commandf("docker update %s %s", p.memoryFlags(c.MemoryLimit), p.ContainerID)
	}
	if c.CPULimit == 0 {
		return
	}
	// Docker refuses --cpus for a container that was given --cpu-quota, and the
	// reverse. With a period of 100 ms it may have been given either, so the fix tries
	// both.
	update := fmt.Sprintf("docker update --cpu-quota %d %s", p.quota(c.CPULimit), p.ContainerID)
	if p.Period == 100*time.Millisecond {
		update = fmt.Sprintf("docker update --cpus %s %s 2>/dev/null || %s", quantity.FormatNumber(c.CPULimit), p.ContainerID, update)
		if c.MemoryLimit > 0 { // or a failure of the command before would lead to the second try
			update = "{ " + update + "; }"
		}
	}
	l.commandf("%s", update)
}

func (l *fixLine) variables(c Change, p Place) {
	switch service, isService := p.service(); {
	case !c.AltersVariables():
	case p.inDocker():
		l.recreate(c, p)
	case isService:
		l.dropIns(c, service)
	default:
		for _, assignment := range c.assignments() {
			l.commandf("%s", assignment)
		}
		for _, name := range c.Unset {
			l.commandf("unset %s", cli.ShellQuote(name))
		}
		l.commentf("make this change in the program's environment, then restart it")
	}
}

// recreate repeats any new limit, since a new container would not have what docker update set.
func (l *fixLine) recreate(c Change, p Place) {
	var flags, steps []string
	if c.CPULimit > 0 && !c.OnParent {
		flags = append(flags, "--cpus "+quantity.FormatNumber(c.CPULimit))
	}
	if c.MemoryLimit > 0 && !c.OnParent {
		flags = append(flags, p.memoryFlags(c.MemoryLimit))
	}
	for _, assignment := range c.assignments() {
		flags = append(flags, "--env "+assignment)
	}
	if len(flags) > 0 {
		steps = append(steps, "with "+strings.Join(flags, " "))
	}
	for _, name := range c.Unset {
		steps = append(steps, fmt.Sprintf("without %s, or with --env %[1]s= if its image sets that", cli.ShellQuote(name)))
	}
	l.commentf("recreate the container %s (a restart alone keeps the old variables)", strings.Join(steps, ", and "))
}

func (l *fixLine) restart(c Change, p Place) {
	switch service, isService := p.service(); {
	case !c.Restart:
	case p.inDocker():
		l.commandf("docker restart %s", p.ContainerID)
	case isService:
		l.commandf("%s restart -- %s", service.systemctl(), cli.ShellQuote(service.name))
		l.asUser(service)
	default:
		l.commentf("restart the program")
	}
}

// dropIns writes a systemd drop-in file for each variable, so that a later fix for
// another variable does not overwrite this one. The last name wins, and that of
// systemctl edit is override.conf. But any EnvironmentFile= wins over Environment=, which
// is what systemctl show prints, so a value goes in both.
func (l *fixLine) dropIns(c Change, u unit) {
	dir, dirInUnit := "/etc/systemd/system/", "/etc/systemd/system/"
	if u.uid != "" {
		dir, dirInUnit = "~/.config/systemd/user/", "%h/.config/systemd/user/"
	}
	dir += cli.ShellQuote(u.name + ".d")
	l.commandf("mkdir -p %s", dir)
	write := func(file string, lines ...string) {
		for i, line := range lines {
			lines[i] = cli.ShellQuote(line)
		}
		l.commandf(`printf '%%s\n' %s > %s/%s`, strings.Join(lines, " "), dir, cli.ShellQuote(file))
	}
	fileFor := func(name string) string { return "zz-fitprocs-" + url.PathEscape(name) }
	escape := strings.NewReplacer("%", "%%").Replace
	for _, name := range slices.Sorted(maps.Keys(c.Set)) {
		values := fileFor(name) + ".env"
		write(values, name+"="+strconv.Quote(c.Set[name]))
		// The path is taken as a pattern, in which the backslash of an escaped name is special.
		path := dirInUnit + escape(strings.ReplaceAll(u.name, `\`, `\\`)+".d/"+values)
		write(fileFor(name)+".conf", "[Service]", "Environment="+escape(strconv.Quote(name+"="+c.Set[name])), "EnvironmentFile=-"+path)
	}
	for _, name := range c.Unset {
		write(fileFor(name)+".conf", "[Service]", "UnsetEnvironment="+escape(strconv.Quote(name)))
	}
	l.commandf("%[1]s daemon-reload && %[1]s restart -- %s", u.systemctl(), cli.ShellQuote(u.name))
	l.asUser(u)
	l.commentf("this restarts the service")
}
