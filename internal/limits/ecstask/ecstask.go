// Package ecstask asks the task metadata endpoint of Amazon ECS for the task's limits.
package ecstask

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/internal/guard"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Timeout bounds a call to the metadata endpoint, retries included.
const Timeout = time.Second

// Source is the source of the limits that this package finds.
const Source = "ECS task metadata"

// Fetch returns the task's limits. Outside ECS it makes no request and reports no
// limits. If it fails, Err wraps the cause and adds advice for the log.
func Fetch(ctx context.Context) limits.Platform {
	base := os.Getenv("ECS_CONTAINER_METADATA_URI_V4")
	if base == "" {
		base = os.Getenv("ECS_CONTAINER_METADATA_URI")
	}
	if base == "" {
		return bothInState(limits.None)
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	task := bothInState(limits.Unknown)
	var err error
	bug := guard.Run(func() {
		var body []byte
		body, err = fetch(ctx, strings.TrimSuffix(strings.TrimSpace(base), "/")+"/task")
		if err == nil {
			task, err = parseTask(body)
		}
	})
	if bug != nil {
		err = bug
	}
	if err != nil {
		task.Err = fmt.Errorf("cannot read the ECS task's limits: %w; if this keeps happening, give the limits in %s and %s", err, settings.CPULimitVariable, settings.MemoryLimitVariable)
	}
	return task
}

// IsWanted reports whether the limits should be fetched, which is so unless the mode is
// off. mode is the one from the Config; FITPROCS_MODE overrides it.
func IsWanted(mode string) bool {
	var s settings.Settings
	bug := guard.Run(func() { // the tuner will hit the same bug, and report it
		s, _ = settings.Resolve(settings.Defaults(), settings.Code{Mode: mode}, settings.OwnEnv())
	})
	return bug == nil && s.Mode != settings.Off
}

func bothInState(state limits.State) limits.Platform {
	return limits.Platform{CPU: limits.CPU{State: state}, Memory: limits.Memory{State: state}}
}
