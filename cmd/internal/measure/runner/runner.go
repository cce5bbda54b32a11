// Package runner starts programs under a real CPU limit, reads what the kernel
// counts for them, and removes every trace of them afterwards.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"time"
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

// Limits confine a program. The zero value sets no limits.
type Limits struct {
	CPUs   float64
	Period time.Duration
	Memory int64 // bytes
	Cores  []int // the CPUs that it may run on
}

func (l Limits) quotaMicros() int64 {
	return int64(l.CPUs*float64(l.Period.Microseconds()) + 0.5)
}

func (l Limits) anySet() bool { return l.CPUs > 0 || l.Memory > 0 }

// Config says how a runner will run its programs.
type Config struct {
	Kind string
	// Limits are the largest that a program will get. Open tries them.
	Limits Limits
	// Images are the Docker images that programs will name, and Binaries the local
	// programs that they will start. The Docker runner makes an image around each.
	Images, Binaries []string
	Container        Container
}

// Container holds what only Docker has.
type Container struct {
	// Volumes are as docker run --volume takes them.
	Volumes []string
	// Network is empty for the host's.
	Network    string
	Entrypoint string
	// Port is where the program listens, for systems whose containers cannot
	// share the host's network.
	Port string
}

func (c Config) needsDocker() bool {
	return len(c.Images)+len(c.Container.Volumes) > 0 || c.Container.Network != "" || c.Container.Entrypoint != ""
}

// Program is one start of a command.
type Program struct {
	// Args go to the entry point of Image, if there is one.
	Args  []string
	Image string
	// Env holds KEY=value entries, which are added to an environment that has
	// no GOMAXPROCS, unless KeepProcs keeps an image's.
	Env       []string
	KeepProcs bool
	Limits    Limits
	// StopTimeout is the time from SIGTERM to SIGKILL; zero is a second.
	StopTimeout    time.Duration
	Stdout, Stderr io.Writer
	// Scratch is a temporary directory that is removed even if this process is killed.
	Scratch string
}

func (p Program) stopTimeout() time.Duration { return cmp.Or(p.StopTimeout, time.Second) }

// A Runner starts programs with one way of setting limits.
type Runner interface {
	// Kind is any of the kinds except Auto.
	Kind() string
	// String describes that way, such as "cgroup v2".
	String() string
	// Identify returns a digest that changes when the program that p runs does.
	Identify(p Program) (string, error)
	// Start starts p and confirms its limits. The caller must stop the process.
	Start(ctx context.Context, p Program) (*Process, error)
	// Close removes what the runner made for all its programs.
	Close() error
}

// Open returns a runner that has been shown to work. Auto takes the first of
// a cgroup, a systemd scope and Docker that does.
func Open(ctx context.Context, c Config) (Runner, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New("sweeps cannot run on Windows, which has no cgroups; run fitprocs in WSL 2 or on a Linux host")
	}
	var failures []string
	for _, kind := range c.kinds() {
		r, err := open(ctx, kind, c)
		if err == nil {
			return r, nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		failures = append(failures, fmt.Sprintf("%s: %v", kind, err))
	}
	if c.needsDocker() || !c.Limits.anySet() {
		return nil, fmt.Errorf("cannot run the program with %s", strings.Join(failures, "\n"))
	}
	return nil, fmt.Errorf("%w here:\n%s\n%s", ErrCannotLimit, strings.Join(failures, "\n"), c.advice())
}

func (c Config) advice() string {
	if c.Kind != Auto {
		return "To set a CPU limit, fix the problem above, or leave out --runner to try each of cgroup (needs root), systemd and docker."
	}
	return "To set a CPU limit, run as root, join the docker group, or have systemd delegate the cpu controller to your user (Delegate=cpu memory in user@.service). To measure with no limits, leave out --cpus and --memory."
}

func (c Config) kinds() []string {
	switch {
	case c.Kind != Auto:
		return []string{c.Kind}
	case c.needsDocker():
		return []string{Docker}
	case c.Limits.anySet():
		return []string{Cgroup, Systemd, Docker}
	}
	return []string{None}
}

func open(ctx context.Context, kind string, c Config) (Runner, error) {
	switch kind {
	case Docker:
		return openDocker(ctx, c)
	case None:
		if c.Limits.anySet() {
			return nil, errors.New("this runner sets no limits")
		}
		return &local{kind: None}, nil
	}
	r := &local{kind: kind}
	return r, r.probe(ctx, c.Limits)
}

// StartTool starts a helper program, such as an external load generator, outside any
// limits. It is cleaned up in the same way as a measured program.
func StartTool(ctx context.Context, p Program) (*Process, error) {
	return (&local{kind: None, tool: true}).Start(ctx, p)
}

// ErrToolTimeout is the error of a tool that [RunTool] had to stop.
var ErrToolTimeout = errors.New("it was still running")

// RunTool runs p to its end, for no longer than limit.
func RunTool(ctx context.Context, p Program, limit time.Duration) error {
	proc, err := StartTool(ctx, p)
	if err != nil {
		return err
	}
	select {
	case <-proc.Done():
		err = proc.Wait().Err
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(limit):
		err = fmt.Errorf("%w after %v", ErrToolTimeout, limit)
	}
	return errors.Join(err, proc.Stop())
}

// ClearStale removes the cgroups, containers and images of sweeps that were
// killed outright, and returns their names. Those of live sweeps stay.
func ClearStale(ctx context.Context) []string {
	return append(clearStaleCgroups(), clearStaleDocker(ctx)...)
}
