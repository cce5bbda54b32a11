// Package controltest makes samples for the tests of controllers.
package controltest

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// MiB is the unit of the tests' sizes.
const MiB = 1 << 20

// NewSample returns the sample of an empty process on 8 CPUs, under a CPU limit of 1 and a
// memory limit, with those NAME=VALUE variables. All three settings are fitprocs'.
func NewSample(memoryLimit int64, variables ...string) *control.Sample {
	given, _ := settings.Resolve(settings.Defaults(), settings.Code{}, settings.EnvOf(variables))
	plan := policy.Decide(policy.Inputs{Settings: given, Reading: limits.Reading{
		CPU: limits.CPU{State: limits.Limited, Cores: 1}, CPUs: 8, Memory: limits.Memory{State: limits.Limited, Bytes: memoryLimit},
	}})
	ours := func(value int64) control.Setting {
		return control.Setting{Report: owner.Report{InForce: owner.InForce{Value: value, State: owner.Held}}, IsOurs: true}
	}
	return &control.Sample{
		Now: time.Hour, Plan: plan,
		Procs: ours(plan.Procs.Value), Memory: ours(plan.Memory.Value), GOGC: ours(goruntime.DefaultGOGC),
		Use: control.MemoryUse{IsKnown: true, Free: memoryLimit, Descriptors: 64, MaxDescriptors: 1 << 20},
	}
}

// Step moves the clock on, and runs one tick of c alone.
func Step(c control.Controller, s *control.Sample, after time.Duration) (control.Wants, time.Duration) {
	s.Now += after
	s.Use.StaleAt = s.Now + control.MinUseWait
	w := control.Planned(s.Plan)
	next := c.Step(s, &w)
	return w, next
}
