package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// A scan can do without names, so it waits less for them.
const dockerTimeout, namesTimeout = 30 * time.Second, 3 * time.Second

// DockerContainerID asks Docker for the full ID of a running container.
func DockerContainerID(name string) (string, error) {
	out, err := askDocker(context.Background(), dockerTimeout, "{{.Id}} {{.State.Running}}", name)
	if err != nil {
		return "", err
	}
	id, running := strings.CutSuffix(strings.TrimSpace(out), " true")
	if !running {
		return "", errors.New("the container is stopped")
	}
	return id, nil
}

// InDocker reports whether the process's cgroup is that of a Docker container.
func (s *Snapshot) InDocker() bool {
	return s.Owner.ContainerID != "" && len(s.Limits.CPUChain) > 0 && strings.Contains(s.Limits.CPUChain[0].Path, "docker")
}

// AddDockerFacts adds the names and restarts of Docker's containers, where Docker gives them.
func (r *Result) AddDockerFacts(ctx context.Context) {
	byID := map[string][]*Snapshot{}
	for _, s := range r.Snapshots {
		if s.InDocker() && !s.InPod {
			byID[s.Owner.ContainerID] = append(byID[s.Owner.ContainerID], s)
		}
	}
	if len(byID) == 0 {
		return
	}
	// One container that has gone is an error, but the others are still printed.
	out, _ := askDocker(ctx, namesTimeout, "{{.Id}} {{.Name}} {{.RestartCount}}", slices.Collect(maps.Keys(byID))...)
	for line := range strings.Lines(out) {
		var id, name string
		var restarts int
		if _, err := fmt.Sscan(line, &id, &name, &restarts); err != nil {
			continue
		}
		for _, s := range byID[id] {
			s.Owner.Container, s.History.Restarts = Printable(strings.TrimPrefix(name, "/")), restarts
		}
	}
}

func askDocker(ctx context.Context, timeout time.Duration, format string, containers ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	out, err := exec.CommandContext(ctx, "docker", append([]string{"container", "inspect", "--format", format, "--"}, containers...)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = errors.New(strings.TrimSpace(string(exit.Stderr)))
	}
	return string(out), cmp.Or(ctx.Err(), err)
}
