package doctor

import (
	"testing"

	"github.com/fitprocs/fitprocs/internal/apirecord"
)

// The e2e module holds the same record to the rules' source, so Codes misses none.
func TestAPICodes(t *testing.T) { apirecord.Check(t, "findings", Codes()) }
