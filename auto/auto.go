// Package auto sets GOMAXPROCS and GOMEMLIMIT from the container's CPU and memory limits
// when the program starts, and updates them when the limits change. Import it for its
// side effect:
//
//	import _ "github.com/fitprocs/fitprocs/auto"
//
// It takes its settings from the FITPROCS_ environment variables, which
// [fitprocs.Config] describes, and logs through the default logger of [log/slog]. To see
// what it has done, call [fitprocs.Tuner.Status] on [fitprocs.Current].
//
// On Amazon ECS, import [github.com/fitprocs/fitprocs/ecs/auto] instead.
package auto

import (
	"github.com/fitprocs/fitprocs"
	_ "github.com/fitprocs/fitprocs/internal/early/auto" // sets GOMAXPROCS early
)

func init() {
	// If another package has already started a Tuner, keep it. It has this import's
	// defaults too, because the packages under internal/early are initialised first.
	if fitprocs.Current() == nil {
		_, _ = fitprocs.Start(fitprocs.Config{}) // it logs bad settings itself
	}
}
