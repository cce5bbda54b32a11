package inspect

import (
	"context"
	"fmt"
	"os"

	"github.com/fitprocs/fitprocs/internal/cgroup"
	"github.com/fitprocs/fitprocs/internal/ecstask"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/settings"
)

func ownEnv() settings.Env { return settings.Env{Get: os.Getenv, Entries: os.Environ()} }

// ownSources includes ECS, whose address only our own environment may give.
func ownSources(ctx context.Context, w WhatIf) sources {
	from := sources{env: ownEnv(), reader: limits.Self(), whatIf: w}
	if ecstask.IsWanted("") {
		from.platform = ecstask.Fetch(ctx)
	}
	return from
}

// Launch returns the limits and the plan of a program that is about to take this
// process's place. It reads no more than that takes.
func Launch(ctx context.Context) *Snapshot {
	s := newSnapshot(os.Getpid(), "")
	s.plan(ownSources(ctx, WhatIf{}))
	return s
}

// Self is [Launch] with the chains of cgroups.
func Self(ctx context.Context, w WhatIf) (*Snapshot, error) {
	s, from := newSnapshot(os.Getpid(), ""), ownSources(ctx, w)
	s.plan(from)
	s.readChains("", from.reader.Process, w)
	return s, refusal(from.reader.Process)
}

// Copy is [Self] for proc/self and the cgroup files in a copy of another machine's,
// under this process's variables.
func Copy(root string, w WhatIf) (*Snapshot, error) {
	s, group := newSnapshot(0, ""), cgroup.NewHost(root).Process(0)
	usable, err := group.AllowedCPUs()
	s.plan(sources{env: ownEnv(), reader: limits.NewReader(group, func() int { return usable }, nil), whatIf: w})
	if err != nil {
		s.Plan.Warnings = append(s.Plan.Warnings, fmt.Sprintf("cannot read the usable CPUs: %v", err))
	}
	s.readChains(root, group, w)
	return s, refusal(group)
}

func refusal(group *cgroup.Process) error {
	if err := group.Refusal(); err != nil {
		return fmt.Errorf("%w; copy kernel files with cat, and leave out anything else", err)
	}
	return nil
}
