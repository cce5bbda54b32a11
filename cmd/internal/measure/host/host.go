// Package host is the testbed for this machine. A runner sets the limits: a cgroup, a
// systemd scope or Docker. Whatever is made for a sweep is removed afterwards, but a
// controller that had to be enabled at the root of cgroup v2 stays so.
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

type host struct {
	spec        sweep.Spec
	launches    []testbed.Launch
	description testbed.Description
	runner      runner
	scanner     inspect.Scanner
	// url is where a server is loaded, and readyURL where it is probed. Both are nil for a batch.
	url, readyURL *url.URL

	command []string // of a built-in workload
	backend *process.Launcher
	// cores are the program's, and ourCores those that this process had before it was pinned.
	cores, ourCores []int
}

// Open is a [sweep.Opener]. It returns a testbed that has been shown to work, and its error
// matches [ErrCannotLimit] if the limits cannot be enforced.
func Open(ctx context.Context, spec sweep.Spec, notes io.Writer) (testbed.Testbed, error) {
	if cleared := append(clearStaleCgroups(), clearStaleDocker(ctx)...); len(cleared) > 0 {
		fmt.Fprintf(notes, "Removed what an earlier sweep left behind when it was killed: %s\n", cli.Printable(strings.Join(cleared, ", ")))
	}
	h := &host{spec: spec, launches: spec.Launches()}
	if len(spec.Targets) > 0 {
		h.url = spec.Targets[0].URL
	}
	if err := h.open(ctx); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	if spec.MemoryWaitS == 0 {
		return h, nil
	}
	if err := h.runner.CheckMemoryLimit(ctx); err != nil {
		h.description.CannotLimitMemory = true
		cli.Warnf(notes, "no memory limit will be chosen, because the runner %s cannot set one (%v); try --runner docker", h.runner.Kind(), err)
	}
	return h, nil
}

func (h *host) open(ctx context.Context) error {
	backend, err := h.prepareWorkload()
	if err != nil {
		return err
	}
	h.readyURL = cmp.Or(h.spec.ReadyURL, h.url)
	machine := DescribeMachine()
	for i := range h.launches {
		l := &h.launches[i]
		l.Args = slices.Concat(h.command, l.Args)
		if l.Image == "" && startsContainer(l.Args) {
			return outsideError(l.Args[0] + " starts it in a container")
		}
	}
	if first := h.launches[0]; first.Image == "" {
		machine.GoVersion = goVersion(first.Args[0])
	}
	if cpuLimit := testbed.Largest(h.launches).CPUs; cpuLimit > float64(machine.CPUs) {
		return fmt.Errorf("%w: a CPU limit of %s is more than the %d usable CPUs here, so it would have no effect; lower --cpus, or sweep on a larger machine",
			ErrCannotLimit, quantity.FormatNumber(cpuLimit), machine.CPUs)
	}
	usable := usableCores()
	if program, generator := splitCores(usable, h.launches); h.spec.Pin && h.readyURL != nil && program != nil {
		h.cores, h.ourCores = program, usable
		machine.ProgramCPUs, machine.GeneratorCPUs = coreList(program), coreList(generator)
		if err := pinSelf(generator); err != nil {
			return err
		}
	}
	// A GOMAXPROCS in the environment is meant for the program, and must not slow the
	// load generator down.
	runtime.SetDefaultGOMAXPROCS()

	if h.runner, err = h.openRunner(ctx); err != nil {
		return err
	}
	machine.Runner = h.runner.String()
	h.description = testbed.Description{Kind: h.runner.Kind(), Machine: machine}
	return h.startBackend(ctx, backend)
}

func (h *host) Describe() testbed.Description { return h.description }

func (h *host) Close() error {
	var err error
	if h.backend != nil {
		h.backend.Stop()
	}
	if h.runner != nil {
		err = h.runner.Close()
	}
	if h.ourCores != nil {
		err = errors.Join(err, pinSelf(h.ourCores))
		runtime.SetDefaultGOMAXPROCS()
	}
	return err
}

func (h *host) inDocker() bool { return h.runner.Kind() == Docker }

func (h *host) Start(ctx context.Context, l testbed.Launch) (testbed.Instance, error) {
	if err := errors.Join(l.RunBefore(ctx), h.checkPort(ctx)); err != nil {
		return nil, err
	}
	l.Args, l.StopTimeout = slices.Concat(h.command, l.Args), cmp.Or(l.StopTimeout, process.StopTimeout)
	if l.TraceGC {
		l.Env = withGCTrace(l.Env, h.runner.GODEBUG(l))
	}
	id, err := h.runner.Identify(l)
	if err != nil {
		return nil, err
	}
	i := &instance{
		host: h, launch: l, id: id, done: make(chan struct{}),
		stdout: &process.Lines{Each: l.Output}, stderr: &process.Lines{Each: l.Output},
		launched: time.Now(), generatorBase: OwnCPU(), machineBase: h.machineCPU(),
	}
	if err := h.runner.Start(ctx, i); err != nil {
		return nil, err
	}
	go i.watchMemory(i.done)
	return i, nil
}

// checkPort makes sure that what will answer is the program, and nothing else.
func (h *host) checkPort(ctx context.Context) error {
	ownNetwork := h.spec.Network != "" && h.spec.Network != "host" && runtime.GOOS == "linux"
	if h.readyURL == nil || ownNetwork && testbed.IsLocal(h.readyURL) {
		return nil
	}
	if u := endpoint(h.readyURL, ""); load.Listening(ctx, u) {
		return fmt.Errorf("something else already listens on %s, so the sweep would measure that instead; stop it or choose another port (if it is a proxy in front of the server, name the server itself with --ready-url)", load.Address(u))
	}
	return nil
}

// endpoint sends a local URL to a container's own address, if it has one.
func endpoint(u *url.URL, address string) *url.URL {
	if u == nil || u.Hostname() != "" && (address == "" || !testbed.IsLocal(u)) {
		return u
	}
	return testbed.AtHost(u, cmp.Or(address, "127.0.0.1"))
}

// withGCTrace adds to the GODEBUG in env, or else to the one that is inherited.
func withGCTrace(env []string, inherited string) []string {
	return append(slices.Clone(env), "GODEBUG="+strings.TrimPrefix(lastGODEBUG(env, inherited)+",gctrace=1", ","))
}

func lastGODEBUG(env []string, inherited string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "GODEBUG="); ok {
			inherited = value
		}
	}
	return inherited
}

// machineCPU leaves out the backend, which is part of the load.
func (h *host) machineCPU() time.Duration {
	total := machineCPU()
	if h.backend != nil && total > 0 {
		total -= *cmp.Or(processCounters(h.backend.Tree()).CPU, new(time.Duration))
	}
	return total
}
