// Package auto fits GOMAXPROCS and GOMEMLIMIT to the container, and keeps them
// fitted, as a side effect of being imported:
//
//	import _ "github.com/fitprocs/fitprocs/auto"
//
// It takes its settings from the FITPROCS_ variables, and logs through slog's
// default logger. [fitprocs.Current] returns its tuner. On ECS, import
// github.com/fitprocs/fitprocs/ecs/auto instead.
package auto

import (
	"github.com/fitprocs/fitprocs"
	_ "github.com/fitprocs/fitprocs/internal/process/auto" // sets GOMAXPROCS early
)

func init() {
	// A tuner that another package has started already knows of this import.
	if fitprocs.Current() == nil {
		_, _ = fitprocs.Start(fitprocs.Config{}) // it logs bad settings itself
	}
}
