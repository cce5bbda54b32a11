// Package auto is fitprocs' blank import for Amazon ECS and Fargate:
//
//	import _ "github.com/fitprocs/fitprocs/ecs/auto"
//
// On ECS it asks the task metadata endpoint for the task's limits, which delays
// the start by a second at most. Elsewhere it is the same as fitprocs/auto.
package auto

import (
	"context"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/internal/ecstask"
	"github.com/fitprocs/fitprocs/internal/process"
	_ "github.com/fitprocs/fitprocs/internal/process/ecs" // sets GOMAXPROCS early
)

func init() {
	if ecstask.IsWanted("") {
		process.Self.AddPlatform(ecstask.Fetch(context.Background()))
	}
	if fitprocs.Current() == nil {
		_, _ = fitprocs.Start(fitprocs.Config{}) // it logs bad settings itself
	}
}
