package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

var fifthOfACPU = testbed.Limits{CPUs: 0.2, Period: 50 * time.Millisecond}

// limited is a testbed with the limits for its programs.
type limited struct {
	*host
	limits testbed.Limits
}

func specFor(kind string, l testbed.Limits, build results.Build) sweep.Spec {
	return sweep.Spec{Period: l.Period, Plan: results.Plan{
		Runner: kind, CPUs: l.CPUs, MemoryBytes: l.Memory, Candidates: []results.Candidate{{Build: build}},
	}}
}

// openRunner returns a testbed for /bin/sh, or skips where the machine has no such runner.
func openRunner(t *testing.T, kind string, l testbed.Limits) limited {
	t.Helper()
	testenv.Linux(t)
	switch kind {
	case Cgroup:
		testenv.NewCgroup(t, 0)
	case Docker:
		testenv.Docker(t)
	}
	bed, err := Open(t.Context(), specFor(kind, l, results.Build{Program: "/bin/sh"}), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := bed.Close(); err != nil {
			t.Error(err)
		}
	})
	return limited{bed.(*host), l}
}

func shell(t *testing.T, r limited, script string, env ...string) (*instance, *process.Tail) {
	t.Helper()
	return start(t, r, testbed.Launch{Args: []string{"/bin/sh", "-c", script}, Env: env})
}

func start(t *testing.T, r limited, l testbed.Launch) (*instance, *process.Tail) {
	t.Helper()
	var out process.Tail
	l.Limits, l.Output = r.limits, out.AddLine
	started, err := r.Start(t.Context(), l)
	if err != nil {
		t.Fatal(err)
	}
	proc := started.(*instance)
	t.Cleanup(func() { stop(t, proc) })
	return proc, &out
}

func wait(proc *instance) testbed.Exit {
	<-proc.Done()
	return proc.exit
}

func stop(t *testing.T, proc *instance) {
	t.Helper()
	if err := proc.Stop(); err != nil {
		t.Error(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestCPULimitAppliesAndIsCounted(t *testing.T) {
	for _, kind := range []string{Cgroup, Docker} {
		t.Run(kind, func(t *testing.T) {
			proc, _ := shell(t, openRunner(t, kind, fifthOfACPU), "while :; do :; done")
			first := proc.Read()
			if first.Throttle == nil {
				testenv.Lack(t, "cgroup", "the engine's cgroups are not visible")
			}
			var u testbed.Counters
			eventually(t, "throttling", func() bool {
				u = proc.Read()
				return u.Throttle.ThrottledPeriods >= first.Throttle.ThrottledPeriods+15
			})
			cores := float64(*u.CPU-*first.CPU) / float64(u.Age-first.Age)
			if cores <= 0 || cores > 0.26 || u.Throttle.ThrottledTime <= 0 || u.PeakThreads < 1 || u.PeakMemory < 100<<10 {
				t.Errorf("used %.3f cores under a CPU limit of 0.2: %+v, %+v", cores, u, u.Throttle)
			}
		})
	}
}

func TestProgramGetsItsEnvironmentAndGivesItsStatus(t *testing.T) {
	t.Setenv("GOMAXPROCS", "7")
	const odd = "a 'b' $(c) \"d\"\ne"
	for kind, limits := range map[string]testbed.Limits{None: {}, Cgroup: fifthOfACPU, Docker: fifthOfACPU} {
		t.Run(kind, func(t *testing.T) {
			proc, out := shell(t, openRunner(t, kind, limits), `echo "${GOMAXPROCS-unset} $ODD"; exit 3`, "ODD="+odd)
			exit := wait(proc)
			stop(t, proc)
			if status, ok := errors.AsType[*exec.ExitError](exit.Err); !ok || status.ExitCode() != 3 || out.String() != "unset "+odd+"\n" {
				t.Errorf("ended with %v after printing %q", exit.Err, out)
			}
		})
	}
}

func TestStopLeavesNoDescendant(t *testing.T) {
	testenv.Tool(t, "setsid")
	// A child, two daemons with neither our group nor a parent, of which one has no
	// environment either, and a leader that ignores SIGTERM.
	const script = `sleep 60 & echo $!; (setsid sleep 60 & echo $!; env -i setsid sleep 60 & echo $!); trap '' TERM; echo $$; exec sleep 60`
	for kind, limits := range map[string]testbed.Limits{None: {}, Cgroup: fifthOfACPU} {
		t.Run(kind, func(t *testing.T) {
			proc, out := shell(t, openRunner(t, kind, limits), script)
			eventually(t, "four processes", func() bool { return len(strings.Fields(out.String())) == 4 && proc.Read().PeakThreads >= 4 })
			pids := strings.Fields(out.String())
			leader, _ := strconv.Atoi(pids[3])
			dirs, err := cgroup.NewHost("").Process(leader).Dirs()
			stop(t, proc)
			for _, word := range pids {
				if pid, _ := strconv.Atoi(word); process.Exists(pid) {
					t.Errorf("process %d of %v is left", pid, pids)
				}
			}
			if kind != Cgroup {
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			for _, dir := range []string{dirs.CPU[0], dirs.CPUAcct[0]} {
				if _, err := os.Stat(dir); err == nil {
					t.Errorf("%s is left", dir)
				}
			}
		})
	}
}

func TestDockerEnforcesMemory(t *testing.T) {
	proc, _ := shell(t, openRunner(t, Docker, testbed.Limits{Memory: 16 << 20}), `x=x; for a in 1 2 3 4 5 6 7 8 9; do x=$x$x$x$x$x$x$x$x; done`)
	if err := wait(proc).Err; err == nil || !strings.Contains(err.Error(), "137") {
		t.Errorf("128 MiB under a limit of 16 ended with %v", err)
	}
}

func TestDockerRefusals(t *testing.T) {
	testenv.Docker(t)
	script := t.TempDir() + "/script"
	if err := os.WriteFile(script, []byte("#!/bin/sh\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	for want, c := range map[string]results.Build{
		"never pulls images":     {Image: process.NewName()},
		"not a Linux executable": {Program: script},
	} {
		if _, err := Open(t.Context(), specFor(Docker, testbed.Limits{}, c), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCheckLimitsRejectsAnotherLimit(t *testing.T) {
	parent := testenv.NewCgroup(t, 0)
	leaf := parent.Child(t, 0)
	proc, out := shell(t, openRunner(t, None, testbed.Limits{}), "echo $$; exec sleep 60")
	eventually(t, "the PID", func() bool { return out.String() != "" })
	defer stop(t, proc)
	pid, _ := strconv.Atoi(strings.TrimSpace(out.String()))
	leaf.Add(t, pid)
	if _, err := newCgroupReader(pid, process.NewName()); err == nil {
		t.Error("a cgroup that others made was taken for the program's")
	}
	for quota, want := range map[float64]string{0: "did not take effect", 0.25: "would apply instead"} {
		parent.SetQuota(t, quota)
		g, err := newCgroupReader(pid, leaf.Dir)
		if err == nil {
			err = g.checkLimits(testbed.Limits{CPUs: 0.5, Period: 100 * time.Millisecond})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("below a CPU limit of %v: %v, want %q", quota, err, want)
		}
	}
}

func TestProgramIsKeptToItsCores(t *testing.T) {
	testenv.Linux(t)
	cores := usableCores()
	last := cores[len(cores)-1:]
	r := openRunner(t, None, testbed.Limits{})
	r.runner.(*local).cores = last
	proc, out := shell(t, r, "grep Cpus_allowed_list /proc/self/status")
	wait(proc)
	stop(t, proc)
	if want := fmt.Sprintf("Cpus_allowed_list:\t%d\n", last[0]); out.String() != want {
		t.Errorf("got %q, want %q", out, want)
	}
}

func TestScopeCommand(t *testing.T) {
	argv := scopeCommand("unit", testbed.Limits{CPUs: 1.255, Period: 20 * time.Millisecond, Memory: 1 << 30}, true)
	for _, want := range []string{"--user", "CPUQuota=125.5%", "CPUQuotaPeriodSec=20000us", "MemoryMax=1073741824"} {
		if !slices.Contains(argv, want) {
			t.Errorf("%q lacks %s", argv, want)
		}
	}
}

func TestCoreList(t *testing.T) {
	if got := coreList([]int{0, 1, 2, 5, 7, 8}); got != "0-2,5,7-8" {
		t.Errorf("coreList = %q", got)
	}
}

func TestStopTimeoutLetsAProgramFinish(t *testing.T) {
	// On SIGTERM, the program counts to $STEPS before it exits. It never reaches -1.
	const script = `trap 'i=0; while [ $i -ne $STEPS ]; do i=$((i+1)); done; echo saved; exit' TERM; echo up; while :; do :; done`
	for _, kind := range []string{None, Docker} {
		t.Run(kind, func(t *testing.T) {
			for _, c := range []struct {
				steps   string
				timeout time.Duration
				want    string
			}{{"300000", time.Minute, "up\nsaved\n"}, {"-1", time.Millisecond, "up\n"}} {
				proc, out := start(t, openRunner(t, kind, testbed.Limits{}), testbed.Launch{Args: []string{"/bin/sh", "-c", script}, Env: []string{"STEPS=" + c.steps}, StopTimeout: c.timeout})
				eventually(t, "the start", func() bool { return out.String() != "" })
				stop(t, proc)
				if out.String() != c.want {
					t.Errorf("with a stop timeout of %v, it printed %q, want %q", c.timeout, out, c.want)
				}
			}
		})
	}
}

func TestDigestFollowsProgramsAndScripts(t *testing.T) {
	testenv.Linux(t)
	t.Chdir(t.TempDir())
	write := func(name, text string, mode os.FileMode) {
		if err := os.WriteFile(name, []byte(text), mode); err != nil {
			t.Fatal(err)
		}
	}
	files := map[string]os.FileMode{"server": 0o755, "start.sh": 0o644, "data.db": 0o644}
	for name, mode := range files {
		write(name, "first", mode)
	}
	identify := func() string {
		id, err := digestOf([]string{"sh", "-c", "sh start.sh; exec ./server data.db"})
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	for name, mode := range files {
		before := identify()
		write(name, "the second", mode)
		if changed := identify() != before; changed != (name != "data.db") {
			t.Errorf("after a change of %s, the digest has changed: %t", name, changed)
		}
	}
}
