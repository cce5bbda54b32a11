// Package automaxprocs is a drop-in replacement for go.uber.org/automaxprocs. Importing
// it sets GOMAXPROCS once from the CPU limit, rounded down, and logs the result through
// [log.Printf]:
//
//	import _ "github.com/fitprocs/fitprocs/automaxprocs"
//
// To follow changes of the limit and to set GOMEMLIMIT too, import
// [github.com/fitprocs/fitprocs/auto] instead.
package automaxprocs

import (
	"log"

	"github.com/fitprocs/fitprocs/automaxprocs/maxprocs"
)

func init() {
	// If the CPU limit cannot be read, GOMAXPROCS is left alone. automaxprocs drops this
	// error too.
	_, _ = maxprocs.Set(maxprocs.Logger(log.Printf))
}
