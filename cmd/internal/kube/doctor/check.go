package doctor

import (
	"errors"
	"fmt"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
)

// Check fails for a finding of that severity or worse. It also fails if a node or a
// container could not be checked, so that missing data does not look like health.
func (r *Report) Check(failOn doctor.Severity) error {
	failing := 0
	for _, w := range r.Workloads {
		if w.worst().Severity.Rank() >= failOn.Rank() {
			failing++
		}
	}
	switch {
	case failing > 0:
		return cli.WithStatus(cli.ExitCheck, fmt.Errorf("the check failed: %s with a finding of severity %s or worse", cli.Count(failing, "container"), failOn))
	case len(r.Unanswered) > 0:
		return fmt.Errorf("the check is incomplete: %s did not answer, such as %s", cli.Count(len(r.Unanswered), "node"), r.Unanswered[0].Name)
	case len(r.Unchecked) > 0:
		return fmt.Errorf("the check is incomplete: %s could not be checked, such as %s", cli.Count(len(r.Unchecked), "container"), r.Unchecked[0].label())
	case r.Checked == 0:
		return errors.New("nothing was checked, because no running container was selected")
	}
	return nil
}
