package fitprocs

import (
	"github.com/fitprocs/fitprocs/internal/control/heap"
	"github.com/fitprocs/fitprocs/internal/early"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Target says which process [Plan] looks at. The zero value is the calling process.
type Target struct {
	// PID is the ID of another process, or 0 for the calling one.
	PID int
	// Root is a directory that holds a copy of a machine's proc/ and sys/ files, to be
	// read in place of this machine's.
	Root string
	// Getenv looks up the target's environment variables. It defaults to os.Getenv.
	Getenv func(name string) string
}

// Plan returns the values that fitprocs would give a Go program that started with the
// target's limits and environment. It changes nothing, and gives the values whatever
// FITPROCS_MODE says. If fitprocs would leave GOMAXPROCS to the Go runtime, Procs.Value
// is the number of usable CPUs.
//
// As with [Start], an error reports bad settings. The Status is still valid, and was
// worked out without those settings.
func Plan(target Target) (Status, error) {
	env := settings.Env{Get: target.Getenv}
	if env.Get == nil {
		env = early.Env()
	}
	s, problems := settings.Resolve(settings.Defaults(), settings.Code{}, env)

	var reader *limits.Reader
	if target.PID == 0 && target.Root == "" {
		reader = limits.Self()
	} else {
		other := cgroup.NewHost(target.Root).Process(target.PID)
		usable, err := other.AllowedCPUs()
		if err != nil {
			problems.Warnf("cannot read the usable CPUs: %v", err)
		}
		reader = limits.NewReader(other, func() int { return usable }, nil)
	}
	var noPlatform limits.Platform
	r := reader.Read(&s, &noPlatform)
	d := policy.Decide(s, &r, &noPlatform)
	procs := policy.AtLaunch(s.GOMAXPROCS, s.Override, d.Procs.Value, int64(r.CPUs))
	memory := policy.AtLaunch(s.GOMEMLIMIT, s.Override, d.Memory.Value, goruntime.NoMemoryLimit)
	status := newStatus(&s, &r, problems, &d, procs, memory, libraries{})
	status.describeGOGC(policy.AtLaunch(s.GOGC, owner.Override{}, 0, heap.Default), policy.HeapBudget(&s, &r, memory.Value))
	return status, settingErrors(problems.Errors, d.Errors)
}
