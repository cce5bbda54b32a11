package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// local runs programs on this host: in a cgroup that it makes, in a systemd
// scope, or unconfined.
type local struct {
	kind  string
	cores []int // that a program may run on; nil for all
	v2    bool  // learned by probe
	// isBatch is set if the programs run to their end, whose last moment no reading sees.
	isBatch bool
}

func (r *local) Kind() string { return r.kind }
func (r *local) Close() error { return nil }

func (*local) Identify(l testbed.Launch) (string, error) { return digestOf(l.Args) }

func (*local) GODEBUG(testbed.Launch) string { return os.Getenv("GODEBUG") }

func (r *local) CheckMemoryLimit(ctx context.Context) error {
	const enoughForAShell = 16 << 20
	return r.probe(ctx, testbed.Limits{Memory: enoughForAShell})
}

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
func (r *local) probe(ctx context.Context, l testbed.Limits) error {
	if runtime.GOOS != "linux" {
		return errors.New("only Linux has cgroups")
	}
	var output process.Tail
	c, err := r.confine(ctx, l, nil, &output)
	if err != nil {
		return output.Explain(err)
	}
	r.v2 = c.reader.v2
	return c.close()
}

func (r *local) Start(ctx context.Context, i *instance) error {
	l := i.launch
	c, err := r.confine(ctx, l.Limits, i.stdout, i.stderr)
	if err != nil {
		return err
	}
	i.started, i.sample, i.PIDs = time.Now(), c.counters, c.programs
	if c.reader != nil {
		i.memory = c.reader.memory
	}
	if err := c.launcher.Exec(l.Args, l.Env); err != nil {
		return errors.Join(err, c.close())
	}
	i.stop = sync.OnceValue(func() error {
		c.launcher.Terminate(l.StopTimeout)
		return c.close()
	})
	go func() {
		ended, err := c.launcher.Wait()
		i.exit = testbed.Exit{Err: err, Elapsed: ended.Sub(i.started)}
		close(i.done)
	}()
	return nil
}

// A confinedLauncher is a launcher to which the limits have been applied.
type confinedLauncher struct {
	launcher *process.Launcher
	reader   *cgroupReader  // nil when unconfined
	cgroup   *createdCgroup // the cgroup that we made, and must remove
}

func (r *local) confine(ctx context.Context, l testbed.Limits, stdout, stderr io.Writer) (*confinedLauncher, error) {
	o := process.Options{Name: process.NewName(), Stdout: stdout, Stderr: stderr, OwnsUnlabelledOrphans: true, CountsPeakMemory: r.isBatch}
	if r.kind == Systemd {
		if _, err := exec.LookPath("systemd-run"); err != nil {
			return nil, errors.New("systemd-run is not installed")
		}
		o.Wrapper = scopeCommand(o.Name, l, os.Geteuid() != 0)
	}
	shell, err := process.NewLauncher(ctx, o)
	if err != nil {
		return nil, err
	}
	c := &confinedLauncher{launcher: shell}
	if err := r.applyLimits(c, l); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

func (r *local) applyLimits(c *confinedLauncher, l testbed.Limits) (err error) {
	pid := c.launcher.PID()
	if r.kind == Cgroup {
		if c.cgroup, err = createCgroup(c.launcher.Name, l); err != nil {
			return err
		}
		if err := c.cgroup.add(pid); err != nil {
			return err
		}
	}
	if r.kind != None {
		if c.reader, err = newCgroupReader(pid, c.launcher.Name); err != nil {
			return err
		}
		if err := c.reader.checkLimits(l); err != nil {
			return err
		}
	}
	if len(r.cores) > 0 {
		return setAffinity(pid, r.cores)
	}
	return nil
}

// scopeCommand returns the command that runs another in a transient scope.
func scopeCommand(name string, l testbed.Limits, user bool) []string {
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
	if l.CountMemory {
		argv = append(argv, "-p", "MemoryAccounting=yes")
	}
	return append(argv, "-p", "CPUAccounting=yes", "--")
}

func (c *confinedLauncher) members() []int {
	if c.reader != nil {
		return c.reader.members()
	}
	return c.launcher.Tree()
}

// programs lists the members other than the watchdog.
func (c *confinedLauncher) programs() []int {
	return slices.DeleteFunc(c.members(), c.launcher.IsWatchdog)
}

func (c *confinedLauncher) counters() testbed.Counters {
	u := processCounters(c.programs())
	u.PeakMemory = max(u.PeakMemory, c.launcher.FinalPeakMemory())
	if c.reader != nil {
		return c.reader.addCounters(u)
	}
	u.CPU = cmp.Or(c.launcher.FinalCPU(), u.CPU)
	return u
}

func (c *confinedLauncher) close() error {
	// A descendant may have moved to another cgroup.
	c.launcher.Close(func() []int { return append(c.members(), c.launcher.Tree()...) })
	if c.cgroup != nil {
		return c.cgroup.remove()
	}
	return nil
}
