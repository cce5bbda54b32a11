package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// The kinds of runner.
const (
	Auto    = "auto"
	Cgroup  = "cgroup"
	Systemd = "systemd"
	Docker  = "docker"
	None    = "none"
)

// ErrCannotLimit is matched by the error of an [Open] that could not enforce its limits.
var ErrCannotLimit = errors.New("cannot enforce the limits")

// A runner is one way of setting limits.
type runner interface {
	// Kind is any of the kinds except Auto.
	Kind() string
	// String describes that way, such as "cgroup v2".
	String() string
	// Identify returns a digest that changes when the program of l does.
	Identify(l testbed.Launch) (string, error)
	// GODEBUG returns the value that the program of l would inherit.
	GODEBUG(l testbed.Launch) string
	// CheckMemoryLimit says why it could not set a memory limit, if that is so.
	CheckMemoryLimit(ctx context.Context) error
	// Start starts the program of i, and confirms its limits.
	Start(ctx context.Context, i *instance) error
	// Close removes what the runner made for all its programs.
	Close() error
}

// openRunner returns the first of the spec's runners that works with the largest limits.
func (h *host) openRunner(ctx context.Context) (runner, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New("sweeps cannot run on Windows, which has no cgroups; run fitprocs in WSL 2 or on a Linux host")
	}
	limits := testbed.Largest(h.launches)
	hasLimits := limits.CPUs > 0 || limits.Memory > 0
	needsDocker := h.launches[0].Image != "" || len(h.spec.Volumes) > 0 || h.spec.Network != "" || h.spec.Entrypoint != ""
	kinds, advice := []string{None}, adviceForAuto
	switch {
	case cmp.Or(h.spec.Runner, Auto) != Auto:
		kinds, advice = []string{h.spec.Runner}, adviceForOneRunner
	case needsDocker:
		kinds = []string{Docker}
	case hasLimits:
		kinds = []string{Cgroup, Systemd, Docker}
	}

	var failures []string
	for _, kind := range kinds {
		r, err := h.tryRunner(ctx, kind, limits)
		if err == nil {
			return r, nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		failures = append(failures, fmt.Sprintf("%s: %v", kind, err))
	}
	if needsDocker || !hasLimits {
		return nil, fmt.Errorf("cannot run the program with %s", strings.Join(failures, "\n"))
	}
	return nil, fmt.Errorf("%w here:\n%s\n%s", ErrCannotLimit, strings.Join(failures, "\n"), advice)
}

const (
	adviceForOneRunner = "To set a CPU limit, fix the problem above, or leave out --runner to try each of " +
		"cgroup (needs root), systemd and docker."
	adviceForAuto = "To set a CPU limit, run as root, join the docker group, or have systemd delegate the cpu controller " +
		"to your user (Delegate=cpu memory in user@.service). To measure with no limits, leave out --cpus and --memory."
)

func (h *host) tryRunner(ctx context.Context, kind string, limits testbed.Limits) (runner, error) {
	r := &local{kind: kind, cores: h.cores, isBatch: h.spec.IsBatch()}
	switch {
	case kind == Docker:
		return openDocker(ctx, h)
	case kind != None:
		return r, r.probe(ctx, limits)
	case limits.CPUs > 0 || limits.Memory > 0:
		return nil, errors.New("this runner sets no limits")
	}
	return r, nil
}

// quotaMicros returns the CPU time that l allows in each period.
func quotaMicros(l testbed.Limits) int64 {
	return int64(math.Round(l.CPUs * float64(l.Period.Microseconds())))
}
