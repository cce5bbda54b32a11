package host

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
)

func outsideError(evidence string) error {
	return fmt.Errorf("the program runs outside the sweep's limits and settings, since %s; start the program itself, or measure a container with --image", evidence)
}

// startsContainer reports whether a command asks a container engine to start the
// real program, which would then be outside the limits.
func startsContainer(args []string) bool {
	engines := []string{"docker", "docker-compose", "podman", "nerdctl", "kubectl"}
	starts := func(word string) bool { return slices.Contains([]string{"run", "exec", "start", "up"}, word) }
	return len(args) > 0 && slices.Contains(engines, filepath.Base(args[0])) && slices.ContainsFunc(args, starts)
}

// checkNoContainerEngine looks for such a command among the running processes, where
// a script may have started it. It is for batch programs, which have no listening
// port to check.
func checkNoContainerEngine(pids []int) error {
	for _, pid := range pids {
		if proc, err := procfs.NewProc(pid); err == nil {
			if args, _ := proc.CmdLine(); startsContainer(args) {
				return outsideError(args[0] + " starts it in a container")
			}
		}
	}
	return nil
}

// checkListener returns an error if it is certain that none of the processes
// listens on u's port.
func checkListener(pids []int, u *url.URL) error {
	_, portText, _ := net.SplitHostPort(load.Address(u))
	port, _ := strconv.ParseUint(portText, 10, 16)
	for _, pid := range pids {
		ports, err := listeningPorts(pid)
		if slices.Contains(ports, port) || err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil
		}
	}
	if _, err := procfs.Self(); err != nil {
		return nil // there is no /proc to tell
	}
	return outsideError(fmt.Sprintf("none of the processes that were started listens on port %d (if that is a proxy's, name the server's own with --ready-url)", port))
}

// listeningPorts lists the TCP ports on which a process listens, in its own network.
func listeningPorts(pid int) (ports []uint64, err error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil, err
	}
	files, err := proc.FileDescriptorTargets()
	if err != nil {
		return nil, err
	}
	if len(files) > 0 && !slices.ContainsFunc(files, func(target string) bool { return target != "" }) {
		return nil, fs.ErrPermission // its descriptors can be listed, but not followed
	}
	network, err := procfs.NewFS(fmt.Sprintf("/proc/%d", pid))
	if err != nil {
		return nil, err
	}
	v4, err := network.NetTCP() //nolint:staticcheck // netlink shows only our own network
	v6, _ := network.NetTCP6()  //nolint:staticcheck // as above; the kernel may lack IPv6
	const listening = 0x0a
	for _, socket := range append(v4, v6...) {
		if socket.St == listening && slices.Contains(files, fmt.Sprintf("socket:[%d]", socket.Inode)) {
			ports = append(ports, socket.LocalPort)
		}
	}
	return ports, err
}
