// Package ecs fetches the CPU and memory limits of an Amazon ECS or Fargate task. ECS
// puts them on a cgroup that the container cannot see, so they have to be requested from
// the task metadata endpoint. This is the only part of the library that uses the
// network.
//
// Most programs need only the blank import [github.com/fitprocs/fitprocs/ecs/auto].
// Use this package if you would otherwise call [fitprocs.Start] yourself.
package ecs

import (
	"context"
	"errors"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/internal/limits/ecstask"
)

// Timeout is the longest that [Detect] and [Start] wait for the metadata endpoint,
// retries included.
const Timeout = ecstask.Timeout

// Source is the value of the Source field in the limits that this package returns.
const Source = ecstask.Source

// Detect fetches the task's limits. Outside ECS it makes no request, and both limits are
// [fitprocs.None]. If it returns an error, both are [fitprocs.Unknown].
//
// Both limits are those of the whole task, and its containers share them. A container's
// own CPU setting is only a weight, not a limit. A container's own memory limit is in
// its cgroup, where [fitprocs.Detect] finds it.
func Detect(ctx context.Context) (fitprocs.Limits, error) {
	limits, err := fetch(ctx)
	return limits, errors.Unwrap(err) // drops the advice that Fetch adds for the log
}

func fetch(ctx context.Context) (fitprocs.Limits, error) {
	task := ecstask.Fetch(ctx)
	return fitprocs.Limits{
		CPU:    fitprocs.CPULimit{State: fitprocs.State(task.CPU.State), Cores: task.CPU.Cores, Source: task.CPU.Source},
		Memory: fitprocs.MemoryLimit{State: fitprocs.State(task.Memory.State), Bytes: task.Memory.Bytes, Source: task.Memory.Source},
	}, task.Err
}

// Start fetches the task's limits into config.Platform and then calls [fitprocs.Start].
// It fetches them only once, because they cannot change while a task runs. If the
// request fails, it logs a warning and uses the limits that the cgroup shows.
func Start(ctx context.Context, config fitprocs.Config) (*fitprocs.Tuner, error) {
	if ecstask.IsWanted(string(config.Mode)) {
		config.Platform, config.PlatformErr = fetch(ctx)
	}
	return fitprocs.Start(config)
}
