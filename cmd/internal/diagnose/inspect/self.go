package inspect

import (
	"context"
	"fmt"
	"os"

	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/limits/ecstask"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Self returns the limits and the plan for a program in this process's place.
func Self(ctx context.Context, w WhatIf) (*Snapshot, error) {
	s, from := newSnapshot(os.Getpid(), ""), sources{env: settings.OwnEnv(), reader: limits.Self(), whatIf: w}
	// ECS is asked only for this process, so that another's environment cannot make us
	// contact an address.
	if ecstask.IsWanted("") {
		from.platform = ecstask.Fetch(ctx)
	}
	s.plan(from)
	s.readChains("", from.reader.Process, w)
	return s, refusedFileError(from.reader.Process)
}

// FromCopiedFiles is like [Self], but reads a copy of another machine's proc/self and cgroup
// files under root. The variables are still this process's.
func FromCopiedFiles(root string, w WhatIf) (*Snapshot, error) {
	s, group := newSnapshot(0, ""), cgroup.NewHost(root).Process(0)
	usable, err := group.AllowedCPUs()
	s.plan(sources{env: settings.OwnEnv(), reader: limits.NewReader(group, func() int { return usable }, nil), whatIf: w})
	if err != nil {
		s.Plan.Warnings = append(s.Plan.Warnings, fmt.Sprintf("cannot read the usable CPUs: %v", err))
	}
	s.readChains(root, group, w)
	return s, refusedFileError(group)
}

func refusedFileError(group *cgroup.Process) error {
	if err := group.Refusal(); err != nil {
		return fmt.Errorf("%w; copy kernel files with cat, and leave out anything else", err)
	}
	return nil
}
