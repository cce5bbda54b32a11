package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/tail"
)

// local runs programs on this host: in a cgroup that it makes, in a systemd
// scope, or unconfined.
type local struct {
	kind string
	tool bool // its programs run beside the measured one
	v2   bool // learned by probe
	digests
}

func (r *local) Kind() string { return r.kind }
func (r *local) Close() error { return nil }

func (r *local) String() string {
	version := "cgroup v1"
	if r.v2 {
		version = "cgroup v2"
	}
	switch r.kind {
	case Cgroup:
		return version
	case Systemd:
		return "systemd scope, " + version
	}
	return "unconfined"
}

// probe checks that the limits can be set, by applying them to a shell that runs
// nothing.
func (r *local) probe(ctx context.Context, l Limits) error {
	if runtime.GOOS != "linux" {
		return errors.New("only Linux has cgroups")
	}
	var output tail.Buffer
	c, err := r.confine(ctx, Program{Limits: l, Stderr: &output})
	if err != nil {
		return output.Explain(err)
	}
	r.v2 = c.reader.v2
	return c.close()
}

func (r *local) Start(ctx context.Context, p Program) (*Process, error) {
	c, err := r.confine(ctx, p)
	if err != nil {
		return nil, err
	}
	proc := &Process{done: make(chan struct{}), started: time.Now(), sample: c.usage, members: c.programs}
	if err := c.launcher.execProgram(p.Args, p.Env); err != nil {
		return nil, errors.Join(err, c.close())
	}
	proc.stop = sync.OnceValue(func() error {
		c.launcher.terminate(p.stopTimeout())
		return c.close()
	})
	go func() {
		<-c.launcher.exited
		proc.exit = Exit{Err: c.launcher.exitErr, Elapsed: c.launcher.exitedAt.Sub(proc.started)}
		close(proc.done)
	}()
	return proc, nil
}

// A confinedLauncher is a launcher to which the limits have been applied.
type confinedLauncher struct {
	launcher *launcher
	reader   *cgroupReader  // nil when unconfined
	cgroup   *createdCgroup // the cgroup that we made, and must remove
}

func (r *local) confine(ctx context.Context, p Program) (*confinedLauncher, error) {
	id := newName()
	var wrapper []string
	if r.kind == Systemd {
		if _, err := exec.LookPath("systemd-run"); err != nil {
			return nil, errors.New("systemd-run is not installed")
		}
		wrapper = scopeCommand(id, p.Limits, os.Geteuid() != 0)
	}
	var cleanUp string
	if p.Scratch != "" {
		cleanUp = shellWords([]string{"rm", "-rf", "--", p.Scratch})
	}
	shell, err := startLauncher(ctx, id, wrapper, cleanUp, p)
	if err != nil {
		return nil, err
	}
	shell.ownsUnlabelledOrphans = !r.tool
	c := &confinedLauncher{launcher: shell}
	if err := r.applyLimits(c, p.Limits); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (r *local) applyLimits(c *confinedLauncher, l Limits) (err error) {
	pid := c.launcher.pid()
	if r.kind == Cgroup {
		if c.cgroup, err = createCgroup(c.launcher.id, l); err != nil {
			return err
		}
		if err := c.cgroup.add(pid); err != nil {
			return err
		}
	}
	if r.kind != None {
		if c.reader, err = newCgroupReader(pid, c.launcher.id); err != nil {
			return err
		}
		if err := c.reader.checkLimits(l); err != nil {
			return err
		}
	}
	if len(l.Cores) > 0 {
		return setAffinity(pid, l.Cores)
	}
	return nil
}

// scopeCommand returns the command that runs another in a transient scope.
func scopeCommand(name string, l Limits, user bool) []string {
	argv := []string{"systemd-run", "--scope", "--quiet", "--collect", "--no-ask-password", "--unit", name}
	if user {
		argv = append(argv, "--user")
	}
	if l.CPUs > 0 {
		percent := strconv.FormatFloat(float64(int64(l.CPUs*10000+0.5))/100, 'f', -1, 64)
		argv = append(argv, "-p", "CPUQuota="+percent+"%", "-p", fmt.Sprintf("CPUQuotaPeriodSec=%dus", l.Period.Microseconds()))
	}
	if l.Memory > 0 {
		argv = append(argv, "-p", fmt.Sprintf("MemoryMax=%d", l.Memory), "-p", "MemorySwapMax=0")
	}
	return append(argv, "-p", "CPUAccounting=yes", "--")
}

func (c *confinedLauncher) members() []int {
	if c.reader != nil {
		return c.reader.members()
	}
	return c.launcher.processTree()
}

// programs lists the members other than the watchdog.
func (c *confinedLauncher) programs() []int {
	return slices.DeleteFunc(c.members(), func(pid int) bool { return pid == c.launcher.watchdog })
}

func (c *confinedLauncher) usage() Usage {
	u := processUsage(c.programs())
	if c.reader != nil {
		return c.reader.addCounters(u)
	}
	select {
	case <-c.launcher.exited:
		state := c.launcher.cmd.ProcessState
		u.CPU = new(state.UserTime() + state.SystemTime())
	default:
	}
	return u
}

func (c *confinedLauncher) close() error {
	// A descendant may have moved to another cgroup.
	c.launcher.close(func() []int { return append(c.members(), c.launcher.processTree()...) })
	if c.cgroup != nil {
		return c.cgroup.remove()
	}
	return nil
}
