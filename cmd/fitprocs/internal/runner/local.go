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

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/tail"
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

// probe confines a shell and lets it go.
func (r *local) probe(ctx context.Context, l Limits) error {
	if runtime.GOOS != "linux" {
		return errors.New("only Linux has cgroups")
	}
	var output tail.Buffer
	c, err := r.confine(ctx, Program{Limits: l, Stderr: &output})
	if err != nil {
		return output.Explain(err)
	}
	r.v2 = c.gauge.v2
	return c.close()
}

func (r *local) Start(ctx context.Context, p Program) (*Process, error) {
	c, err := r.confine(ctx, p)
	if err != nil {
		return nil, err
	}
	proc := &Process{done: make(chan struct{}), started: time.Now(), sample: c.usage, members: c.programs}
	if err := c.gate.release(p.Args, p.Env); err != nil {
		return nil, errors.Join(err, c.close())
	}
	proc.stop = sync.OnceValue(func() error {
		c.gate.terminate(p.stopTimeout())
		return c.close()
	})
	go func() {
		<-c.gate.exited
		proc.exit = Exit{Err: c.gate.exitErr, Elapsed: c.gate.exitedAt.Sub(proc.started)}
		close(proc.done)
	}()
	return proc, nil
}

// A cell is a gate inside its limits.
type cell struct {
	gate  *gate
	gauge *gauge // nil when unconfined
	made  *group // the cgroup that we made, and must remove
}

func (r *local) confine(ctx context.Context, p Program) (*cell, error) {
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
	g, err := openGate(ctx, id, wrapper, cleanUp, p)
	if err != nil {
		return nil, err
	}
	g.takesUnmarked = !r.tool
	c := &cell{gate: g}
	if err := r.enclose(c, p.Limits); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (r *local) enclose(c *cell, l Limits) (err error) {
	pid := c.gate.pid()
	if r.kind == Cgroup {
		if c.made, err = makeGroup(c.gate.id, l); err != nil {
			return err
		}
		if err := c.made.add(pid); err != nil {
			return err
		}
	}
	if r.kind != None {
		if c.gauge, err = newGauge(pid, c.gate.id); err != nil {
			return err
		}
		if err := c.gauge.confirm(l); err != nil {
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

func (c *cell) members() []int {
	if c.gauge != nil {
		return c.gauge.members()
	}
	return c.gate.family()
}

// programs lists the members but for the watchdog.
func (c *cell) programs() []int {
	return slices.DeleteFunc(c.members(), func(pid int) bool { return pid == c.gate.watchdog })
}

func (c *cell) usage() Usage {
	u := processUsage(c.programs())
	if c.gauge != nil {
		return c.gauge.count(u)
	}
	select {
	case <-c.gate.exited:
		state := c.gate.cmd.ProcessState
		u.CPU = new(state.UserTime() + state.SystemTime())
	default:
	}
	return u
}

func (c *cell) close() error {
	// A descendant may have moved to another cgroup.
	c.gate.close(func() []int { return append(c.members(), c.gate.family()...) })
	if c.made != nil {
		return c.made.remove()
	}
	return nil
}
