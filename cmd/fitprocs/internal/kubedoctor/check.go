package kubedoctor

import (
	"errors"
	"fmt"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/doctor"
)

// Check fails for a finding of that severity or worse. It does not pass what
// was not looked at.
func (r *Report) Check(failOn doctor.Severity) error {
	failing := 0
	for _, w := range r.Workloads {
		if w.worst().Severity.Rank() >= failOn.Rank() {
			failing++
		}
	}
	switch {
	case failing > 0:
		return cli.WithStatus(cli.ExitCheck, fmt.Errorf("the check failed: %s with a finding of severity %s or worse", count(failing, "container"), failOn))
	case len(r.Unanswered) > 0:
		return fmt.Errorf("the check is incomplete: %s did not answer, such as %s", count(len(r.Unanswered), "node"), r.Unanswered[0].Name)
	case len(r.Unchecked) > 0:
		return fmt.Errorf("the check is incomplete: %s could not be checked, such as %s", count(len(r.Unchecked), "container"), r.Unchecked[0].label())
	case r.Checked == 0:
		return errors.New("nothing was checked, because no running container was selected")
	}
	return nil
}
