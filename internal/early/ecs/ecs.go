// Package ecs is the part of the blank import fitprocs/ecs/auto that runs early in
// initialisation. See package early. Fetching the task's limits has to wait for
// net/http, so only the cgroup's limits are used here.
package ecs

import (
	"github.com/fitprocs/fitprocs/internal/early"
	"github.com/fitprocs/fitprocs/internal/limits"
)

func init() {
	early.Import(func(p *early.Shared) {
		// This keeps a tuner that starts before the limits are fetched from advising the
		// user to add this import.
		p.Platform.CPU.State = limits.None
	})
}
