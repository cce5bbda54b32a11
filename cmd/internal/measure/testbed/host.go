package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/runner"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/tail"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/workload"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// HostConfig says what a testbed on this host will run.
type HostConfig struct {
	// Runner is one of package runner's kinds.
	Runner    string
	Container runner.Container
	// Pin keeps a server and its generator on separate cores, where there are some to spare.
	Pin bool
	// Launches are all the ways in which a program will be started.
	Launches []Launch
	// Workload, if it has a name, is the program, and a Launch's Args are its flags.
	// Duration is for those that run for a set time.
	Workload workload.Workload
	Duration time.Duration
	// URL is where a server is loaded, and ReadyURL where it is probed. A workload needs neither.
	URL, ReadyURL *url.URL
}

// host is the testbed for cgroups, systemd scopes, Docker and unconfined programs.
type host struct {
	HostConfig
	description Description
	runner      runner.Runner
	scanner     inspect.Scanner

	command []string // of a built-in workload
	backend *runner.Process
	// cores are the program's, and ourCores those that this process had before it was pinned.
	cores, ourCores []int
}

// OpenHost returns a testbed that has been shown to work. Its error matches
// [runner.ErrCannotLimit] if it cannot enforce the limits.
func OpenHost(ctx context.Context, c HostConfig) (Testbed, error) {
	h := &host{HostConfig: c}
	if err := h.open(ctx); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

func (h *host) open(ctx context.Context) error {
	backend, err := h.prepareWorkload()
	if err != nil {
		return err
	}
	h.ReadyURL = cmp.Or(h.ReadyURL, h.URL)
	config, err := h.runnerConfig()
	if err != nil {
		return err
	}
	machine := DescribeMachine()
	if len(config.Binaries) > 0 {
		machine.GoVersion = goVersion(config.Binaries[0])
	}
	if cpuLimit := config.Limits.CPUs; cpuLimit > float64(machine.CPUs) {
		return fmt.Errorf("%w: a CPU limit of %s is more than the %d usable CPUs here, so it would have no effect; lower --cpus, or sweep on a larger machine",
			runner.ErrCannotLimit, quantity.FormatNumber(cpuLimit), machine.CPUs)
	}
	usable := runner.UsableCores()
	if program, generator := splitCores(usable, h.Launches); h.Pin && h.ReadyURL != nil && program != nil {
		h.cores, h.ourCores = program, usable
		machine.ProgramCPUs, machine.GeneratorCPUs = runner.CoreList(program), runner.CoreList(generator)
		if err := runner.PinSelf(generator); err != nil {
			return err
		}
	}
	// A GOMAXPROCS in the environment is meant for the program, and must not slow the
	// load generator down.
	runtime.SetDefaultGOMAXPROCS()

	config.Limits.Cores = h.cores
	opened, err := runner.Open(ctx, config)
	if err != nil {
		return err
	}
	h.runner, machine.Runner = opened, opened.String()
	h.description = Description{opened.Kind(), machine}
	return h.startBackend(ctx, backend)
}

func (h *host) runnerConfig() (runner.Config, error) {
	c := runner.Config{Kind: h.Runner, Container: h.Container}
	if h.ReadyURL != nil {
		c.Container.Port = cmp.Or(h.URL, h.ReadyURL).Port()
	}
	for _, l := range h.Launches {
		p := h.program(l)
		c.Limits = runner.Limits{CPUs: max(c.Limits.CPUs, l.CPUs), Period: l.Period, Memory: max(c.Limits.Memory, l.Memory)}
		switch {
		case p.Image != "":
			c.Images = append(c.Images, p.Image)
		case startsContainer(p.Args):
			return c, outsideError(p.Args[0] + " starts it in a container")
		default:
			c.Binaries = append(c.Binaries, p.Args[0])
		}
	}
	c.Images = slices.Compact(slices.Sorted(slices.Values(c.Images)))
	return c, nil
}

// splitCores sets a quarter of the cores aside for the load generator, if the
// program can do without them. With a CPU limit, the program must keep more cores
// than the limit, or it could never be throttled. Without one, it must keep enough
// for the GOMAXPROCS of every candidate.
func splitCores(cores []int, launches []Launch) (program, generator []int) {
	keep := len(cores) - len(cores)/4
	for _, l := range launches {
		needed := int(math.Ceil(l.CPUs)) + 1
		if l.CPUs == 0 {
			needed = cmp.Or(l.Procs, len(cores))
		}
		if keep == len(cores) || keep < needed {
			return nil, nil
		}
	}
	return cores[:keep], cores[keep:]
}

func (h *host) Describe() Description { return h.description }

func (h *host) Close() error {
	var err error
	if h.backend != nil {
		err = h.backend.Stop()
	}
	if h.runner != nil {
		err = errors.Join(err, h.runner.Close())
	}
	if h.ourCores != nil {
		err = errors.Join(err, runner.PinSelf(h.ourCores))
		runtime.SetDefaultGOMAXPROCS()
	}
	return err
}

func (h *host) program(l Launch) runner.Program {
	return runner.Program{
		Args: slices.Concat(h.command, l.Args), Image: l.Image, Env: l.Env, KeepProcs: l.KeepProcs, StopTimeout: l.StopTimeout,
		Limits: runner.Limits{CPUs: l.CPUs, Period: l.Period, Memory: l.Memory, Cores: h.cores},
	}
}

func (h *host) inDocker() bool { return h.runner.Kind() == runner.Docker }

func (h *host) Start(ctx context.Context, l Launch) (Instance, error) {
	if err := errors.Join(l.RunBefore(ctx), h.checkPort(ctx)); err != nil {
		return nil, err
	}
	i := &hostInstance{host: h, stdout: &tail.Lines{Each: l.Output}, stderr: &tail.Lines{Each: l.Output}}
	p := h.program(l)
	p.Stdout, p.Stderr = i.stdout, i.stderr
	if l.TraceGC && h.inDocker() {
		p.Env = withGCTrace(p.Env, "")
	} else if l.TraceGC {
		p.Env = withGCTrace(p.Env, os.Getenv("GODEBUG"))
	}
	var err error
	if i.id, err = h.runner.Identify(p); err != nil {
		return nil, err
	}
	i.started, i.generatorBase, i.machineBase = time.Now(), OwnCPU(), h.machineCPU()
	if i.Process, err = h.runner.Start(ctx, p); err != nil {
		return nil, err
	}
	return i, nil
}

// checkPort makes sure that what will answer is the program, and nothing else.
func (h *host) checkPort(ctx context.Context) error {
	ownNetwork := h.Container.Network != "" && h.Container.Network != "host" && runtime.GOOS == "linux"
	if h.ReadyURL == nil || ownNetwork && IsLocal(h.ReadyURL) {
		return nil
	}
	if u := endpoint(h.ReadyURL, ""); load.Listening(ctx, u) {
		return fmt.Errorf("something else already listens on %s, so the sweep would measure that instead; stop it or choose another port (if it is a proxy in front of the server, name the server itself with --ready-url)", load.Address(u))
	}
	return nil
}

// endpoint sends a local URL to a container's own address, if it has one.
func endpoint(u *url.URL, address string) *url.URL {
	if u == nil || u.Hostname() != "" && (address == "" || !IsLocal(u)) {
		return u
	}
	return AtHost(u, cmp.Or(address, "127.0.0.1"))
}

// withGCTrace adds to the GODEBUG in env, or else to the one that is inherited.
func withGCTrace(env []string, inherited string) []string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, "GODEBUG="); ok {
			inherited = value
		}
	}
	return append(slices.Clone(env), "GODEBUG="+strings.TrimPrefix(inherited+",gctrace=1", ","))
}

// machineCPU leaves out the backend, which is part of the load.
func (h *host) machineCPU() time.Duration {
	total := MachineCPU()
	if h.backend != nil && total > 0 {
		total -= *cmp.Or(h.backend.Usage().CPU, new(time.Duration))
	}
	return total
}
