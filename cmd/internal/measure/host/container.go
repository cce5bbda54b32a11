package host

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// container is the part of `docker inspect` that matters here.
type container struct {
	ID    string
	State struct {
		Pid                   int
		OOMKilled             bool
		StartedAt, FinishedAt time.Time
	}
	HostConfig      struct{ CPUQuota, Memory int64 }
	NetworkSettings struct {
		Networks map[string]struct{ IPAddress string }
	}
}

func inspectContainer(name string) (container, error) {
	var c container
	out, err := runDocker(dockerTimeout, nil, "container", "inspect", "--format", "{{json .}}", name)
	if err == nil {
		err = json.Unmarshal([]byte(out), &c)
	}
	return c, err
}

// containerExit uses the engine's start and finish times, which leave out the time
// to create the container.
func containerExit(name string, exitErr error) testbed.Exit {
	c, err := inspectContainer(name)
	if c.State.OOMKilled && exitErr != nil {
		exitErr = fmt.Errorf("%w, killed for going over the memory limit", exitErr)
	}
	if exitErr == nil {
		exitErr = err
	}
	return testbed.Exit{Err: exitErr, Elapsed: max(0, c.State.FinishedAt.Sub(c.State.StartedAt))}
}

// watchContainer waits for the container to start, confirms its limits, and finds its
// counters, which can be read only where the engine shares our kernel.
func watchContainer(ctx context.Context, name string, i *instance) error {
	l := i.launch.Limits
	c, err := awaitStart(ctx, name, i.done)
	if err != nil {
		return err
	}
	// The engine ignores a limit that its kernel does not support.
	if c.HostConfig.CPUQuota != quotaMicros(l) || c.HostConfig.Memory != l.Memory {
		return fmt.Errorf("%w: the Docker engine ignored them; `docker info` shows which limits its kernel does not support", ErrCannotLimit)
	}
	i.started = c.State.StartedAt
	if runtime.GOOS == "linux" { // elsewhere its network is in a virtual machine
		for _, network := range c.NetworkSettings.Networks {
			i.address = network.IPAddress
		}
	}
	reader, err := newCgroupReader(c.State.Pid, c.ID)
	if err != nil {
		return nil
	}
	// The cgroup of a short program may be removed while it is being read.
	if err := reader.checkLimits(l); err != nil && len(reader.members()) > 0 {
		return fmt.Errorf("%w: %w", ErrCannotLimit, err)
	}
	i.PIDs, i.memory = reader.members, reader.memory
	i.sample = func() testbed.Counters {
		return reader.addCounters(processCounters(reader.members()))
	}
	return nil
}

func awaitStart(ctx context.Context, name string, done <-chan struct{}) (container, error) {
	for ended := false; ; {
		c, err := inspectContainer(name)
		if err != nil || ended || !c.State.StartedAt.IsZero() {
			return c, err
		}
		select {
		case <-ctx.Done():
			return c, context.Cause(ctx)
		case <-done:
			ended = true
		case <-time.After(50 * time.Millisecond):
		}
	}
}
