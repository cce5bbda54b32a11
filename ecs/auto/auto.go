// Package auto sets GOMAXPROCS and GOMEMLIMIT from the limits of an Amazon ECS or
// Fargate task. Import it for its side effect:
//
//	import _ "github.com/fitprocs/fitprocs/ecs/auto"
//
// On ECS it asks the task metadata endpoint for the task's limits, which delays the
// program's start by at most a second. In all other ways, and outside ECS, it is the
// same as [github.com/fitprocs/fitprocs/auto].
package auto

import (
	"context"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/internal/early"
	_ "github.com/fitprocs/fitprocs/internal/early/ecs" // sets GOMAXPROCS early
	"github.com/fitprocs/fitprocs/internal/limits/ecstask"
)

func init() {
	if ecstask.IsWanted("") {
		early.Self.AddPlatform(ecstask.Fetch(context.Background()))
	}
	if fitprocs.Current() == nil {
		_, _ = fitprocs.Start(fitprocs.Config{}) // it logs bad settings itself
	}
}
