package doctor

import (
	"testing"

	"github.com/fitprocs/fitprocs/internal/apirecord"
)

// e2e/release checks the same record against the calls in the rules' source, so a code
// that is missing from Codes fails one of the two tests.
func TestAPICodes(t *testing.T) { apirecord.Check(t, "findings", Codes()) }
