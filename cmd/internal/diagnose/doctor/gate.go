package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

// Gate holds the flags with which doctor, on a host or in a cluster, gates a pipeline.
type Gate struct {
	Check  bool
	FailOn Severity
	Ignore []string
}

// Declare adds the flags to fs.
func (g *Gate) Declare(fs *pflag.FlagSet, aboutCheck string) {
	fs.BoolVar(&g.Check, "check", false, aboutCheck)
	fs.StringVar((*string)(&g.FailOn), "fail-on", "", "like --check, for findings of this `severity` or worse: info, warning or error")
	fs.StringSliceVar(&g.Ignore, "ignore", nil, "leave out the findings with this `code`, such as throttled; may be repeated")
}

// Parse checks the values as they were typed, and fills in what they imply.
func (g *Gate) Parse() error {
	typed := string(g.FailOn)
	g.Check, g.FailOn = g.Check || typed != "", cmp.Or(Severity(strings.ToLower(strings.TrimSpace(typed))), Warning)
	if g.FailOn.Rank() == 0 {
		return cli.Usagef("--fail-on %q is not a severity; use info, warning or error", typed)
	}
	for i, code := range g.Ignore {
		g.Ignore[i] = strings.ToLower(strings.TrimSpace(code))
		if !slices.Contains(Codes(), g.Ignore[i]) {
			return cli.Usagef("--ignore %q is not the code of a finding; use one of %s", code, strings.Join(Codes(), ", "))
		}
	}
	return nil
}

// ErrIfAllMissing fails if none of the PIDs that the user named exists.
func (r *Report) ErrIfAllMissing() error {
	if len(r.Processes) == 0 || slices.ContainsFunc(r.Processes, func(p *Process) bool { return !p.Missing() }) {
		return nil
	}
	return errors.New("no process has any of those PIDs; give the PIDs that ps shows here (they differ inside and outside a container), or give none to list every Go process")
}

// Check gives the result of --check. It also fails if a process could not be
// read, so that a lack of privileges does not look like a healthy machine.
func (s *Scanner) Check(report *Report, failOn Severity) error {
	if n := report.CountAtLeast(failOn); n > 0 {
		return cli.WithStatus(cli.ExitCheck, fmt.Errorf("the check failed, because %d of the processes had a finding of severity %s or worse", n, failOn))
	}
	if empty := s.emptyContainers(report); len(empty) > 0 {
		return fmt.Errorf("no Go process could be checked in %s", strings.Join(empty, ", "))
	}
	if len(s.processes.PIDs)+len(s.processes.Containers) > 0 {
		for _, p := range report.Processes {
			if !p.Assessed() {
				return errors.New(whyUnchecked(p))
			}
		}
	} else if report.Unreadable > 0 && !slices.ContainsFunc(report.Processes, (*Process).Assessed) {
		return errors.New("nothing was checked, because no Go process could be read; run as root")
	}
	return nil
}

func whyUnchecked(p *Process) string {
	return fmt.Sprintf("PID %d could not be checked: %s", p.PID, strings.Join(p.Notes, "; "))
}
