//go:build linux

package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// label marks all that the cluster makes in Docker, and nothing else is removed.
	label = "fitprocs-test-cluster"

	network      = "fitprocs-kube"
	machineImage = "fitprocs-kube:machine"
)

func containerName(machine string) string { return network + "-" + machine }

func containerNames() []string {
	names := []string{containerName("control")}
	for _, node := range containerNodes {
		names = append(names, containerName(node.Name))
	}
	return names
}

// startContainers starts the network, the control plane and the v1 nodes.
func (c *Cluster) startContainers(ctx context.Context, m machine) error {
	if err := importImage(ctx, machineImage, m.root(), "ENV PATH=/cluster/bin:/usr/local/bin:/bin"); err != nil {
		return err
	}
	dockerRun := func(name, address string) []string {
		return []string{"docker", "run", "--detach", "--init", "--label", label,
			"--name", containerName(name), "--hostname", name, "--network", network, "--ip", address,
			"--volume", c.Bin() + ":/cluster/bin:ro", "--volume", c.path("state") + ":/cluster/state:ro",
			"--tmpfs", "/tmp", "--cap-add", "NET_ADMIN"}
	}
	commands := [][]string{
		{"docker", "network", "create", "--internal", "--label", label, "--subnet", subnet, "--ip-range", machineRange,
			"--opt", "com.docker.network.bridge.name=" + bridge, network},
		append(dockerRun("control", controlAddress), machineImage, "/cluster/state/control.sh", controlAddress, serviceRange),
	}
	for _, node := range containerNodes {
		commands = append(commands, slices.Concat(dockerRun(node.Name, node.address), []string{
			"--cgroupns", "private", "--security-opt", "seccomp=unconfined", "--security-opt", "apparmor=unconfined",
			"--cap-add", "SYS_ADMIN", "--cap-add", "SYS_PTRACE", "--cap-add", "DAC_READ_SEARCH",
			// overlayfs needs a real file system under it.
			"--volume", "/var/lib", "--volume", "/var/log", "--tmpfs", "/run:exec",
			machineImage, "/cluster/state/container.sh"}, node.arguments()))
	}
	return runAll(ctx, "", commands...)
}

// checkContainers returns an error unless they all run.
func checkContainers(ctx context.Context) error {
	running, err := output(command(ctx, "docker", "ps", "--filter", "label="+label, "--format", "{{.Names}}"))
	if err != nil {
		return err
	}
	for _, name := range containerNames() {
		if !slices.Contains(strings.Fields(running), name) {
			return fmt.Errorf("the container %s is not running", name)
		}
	}
	return nil
}

func removeContainers(ctx context.Context) error {
	var errs []error
	for _, kind := range []struct{ list, remove string }{
		{"container ls --all", "container rm --force --volumes"},
		{"network ls", "network rm"},
		{"image ls", "image rm --force"},
	} {
		ids, err := output(command(ctx, "docker", append(strings.Fields(kind.list), "--quiet", "--filter", "label="+label)...))
		if ids != "" {
			err = run(ctx, "docker", strings.Fields(kind.remove+" "+ids)...)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
