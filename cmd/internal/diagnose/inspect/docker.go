package inspect

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"strings"
	"time"
)

const dockerTimeout = 30 * time.Second

// DockerContainerID asks Docker for the full ID of a running container.
func DockerContainerID(name string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), dockerTimeout)
	defer cancel()
	out, err := exec.CommandContext(ctx, "docker", "container", "inspect", "--format", "{{.Id}} {{.State.Running}}", "--", name).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		return "", errors.New(strings.TrimSpace(string(exit.Stderr)))
	}
	if err != nil {
		return "", cmp.Or(ctx.Err(), err)
	}
	id, running := strings.CutSuffix(strings.TrimSpace(string(out)), " true")
	if !running {
		return "", errors.New("the container is stopped")
	}
	return id, nil
}
