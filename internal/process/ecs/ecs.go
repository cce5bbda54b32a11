// Package ecs is the early half of the blank import fitprocs/ecs/auto. The
// task's limits must wait for net/http, so only the cgroup's count here.
package ecs

import (
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/process"
)

func init() {
	process.Import(func(p *process.Shared) {
		// A tuner that starts meanwhile must not advise adding this import.
		p.Platform.CPU.State = limits.None
	})
}
