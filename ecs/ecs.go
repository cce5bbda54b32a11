// Package ecs fetches the limits of an Amazon ECS or Fargate task. They sit on
// a cgroup that the container cannot see, so only the task metadata endpoint
// tells them. This is the only part of fitprocs that uses the network.
//
// Most programs need only the blank import of package ecs/auto.
package ecs

import (
	"context"
	"errors"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/internal/ecstask"
)

// Timeout bounds a call to the metadata endpoint, retries included.
const Timeout = ecstask.Timeout

// Source is the source of the limits that this package finds.
const Source = ecstask.Source

// Detect fetches the task's limits. Outside ECS it makes no call and reports
// none. With an error, both limits are unknown.
//
// Only the task's CPU is a cap: a container's is a weight. The memory limit is
// the task's, which its containers share; a container's own is in its cgroup.
func Detect(ctx context.Context) (fitprocs.Limits, error) {
	limits, err := fetch(ctx)
	return limits, errors.Unwrap(err) // without the advice for a log
}

func fetch(ctx context.Context) (fitprocs.Limits, error) {
	task := ecstask.Fetch(ctx)
	return fitprocs.Limits{
		CPU:    fitprocs.CPULimit{State: fitprocs.State(task.CPU.State), Cores: task.CPU.Cores, Source: task.CPU.Source},
		Memory: fitprocs.MemoryLimit{State: fitprocs.State(task.Memory.State), Bytes: task.Memory.Bytes, Source: task.Memory.Source},
	}, task.Err
}

// Start is [fitprocs.Start] with the task's limits as config.Platform. It asks
// for them once, since they are fixed for the life of a task. If that fails, it
// warns and goes on with what the cgroup shows.
func Start(ctx context.Context, config fitprocs.Config) (*fitprocs.Tuner, error) {
	if ecstask.IsWanted(string(config.Mode)) {
		config.Platform, config.PlatformErr = fetch(ctx)
	}
	return fitprocs.Start(config)
}
