package policy

import (
	"fmt"

	"github.com/fitprocs/fitprocs/internal/owner"
)

// Sentence says what becomes of a value, such as "GOMAXPROCS=2", for the log of the
// library and of "fitprocs exec". wanted is "" if the limits call for nothing.
func Sentence(value string, state owner.State, wanted, reason, remedy string) string {
	if wanted != "" && !state.IsSetByTuner() {
		reason = fmt.Sprintf("would set %s: %s", wanted, reason)
	}
	if wanted != "" && state.IsSetByUser() {
		reason += "; " + remedy
	}
	switch {
	case state == owner.Environment:
		return fmt.Sprintf("leaving %s alone because it is set in the environment (%s)", value, reason)
	case state.IsSetByUser():
		return fmt.Sprintf("leaving %s alone because the program set it (%s)", value, reason)
	case state == owner.Exec:
		return fmt.Sprintf("keeping %s, which fitprocs exec or fitprocs env set (%s)", value, reason)
	case state == owner.HeldOverEnvironment:
		return fmt.Sprintf("set %s in place of the value from the environment (%s)", value, reason)
	case state == owner.HeldOverProgram:
		return fmt.Sprintf("set %s in place of the value that the program set (%s)", value, reason)
	case state.IsSetByTuner():
		return fmt.Sprintf("set %s (%s)", value, reason)
	}
	return fmt.Sprintf("leaving %s to the Go runtime (%s)", value, reason)
}
