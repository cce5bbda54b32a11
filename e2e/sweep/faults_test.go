//go:build linux

package sweep

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestFaultyServers(t *testing.T) {
	for fault, phrases := range map[string][]string{
		"crash":        {"ended before it was ready (exit status 1)", "no configuration"},
		"never-listen": {"was not ready", "--ready-timeout"},
		"die":          {"ended under load", "lost the database"},
		"500":          {"requests failed", "status 500"},
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			flags := "--env FAULT=" + fault
			if fault == "never-listen" {
				flags += " --ready-timeout 300ms"
			}
			serverSweep(t, t.TempDir(), freeAddr(t), flags).expect(t, 1, phrases...)
		})
	}
}

func TestKeepGoingRecordsAFailure(t *testing.T) {
	t.Parallel()
	j := serverSweep(t, t.TempDir(), freeAddr(t), "--procs bad:FAULT=die --keep-going")
	j.expect(t, 0)
	runs := j.results(t).Runs
	for _, run := range runs {
		if (run.Candidate == "bad") != strings.Contains(run.Failure, "ended under load") || len(runs) != 3 {
			t.Errorf("runs: %+v", runs)
		}
	}
}

func TestTakenPort(t *testing.T) {
	t.Parallel()
	l := listen(t)
	defer l.Close()
	serverSweep(t, t.TempDir(), l.Addr().String(), "").expect(t, 1, "something else already listens on "+l.Addr().String())
}

func TestGeneratorThatCannotKeepUp(t *testing.T) {
	serverSweep(t, t.TempDir(), freeAddr(t), "--rate 10000k --duration 50ms --warmup 0s --timeout 20ms --connections 2").expect(t, 0, "The load generator could not keep up")
}

// leftovers lists the cgroups, containers and images whose names have a sweep's PID.
func leftovers(t *testing.T, kind string, pid int) []string {
	t.Helper()
	var names []byte
	if kind == "docker" {
		for _, noun := range []string{"container", "image"} {
			out, err := exec.Command("docker", noun, "ls", "--all", "--filter", "label=fitprocs.sweep").Output()
			if err != nil {
				t.Fatal(err)
			}
			names = append(names, out...)
		}
	} else {
		_ = filepath.WalkDir("/sys/fs/cgroup", func(_ string, d fs.DirEntry, err error) error {
			if err == nil && d.IsDir() {
				names = append(names, d.Name()+"\n"...)
			}
			return nil
		})
	}
	return regexp.MustCompile(fmt.Sprintf(`fitprocs-sweep-\w+-%d-\S+`, pid)).FindAllString(string(names), -1)
}

func TestSignalsLoseNothingAndLeaveNothing(t *testing.T) {
	for kind, signal := range map[string]syscall.Signal{"cgroup": syscall.SIGINT, "docker": syscall.SIGTERM} {
		t.Run(kind, func(t *testing.T) {
			requireRunner(t, kind)
			t.Parallel()
			out, addr, flags := t.TempDir(), freeAddr(t), "--cpus 0.5 --runner "+kind
			j := serverSweep(t, out, addr, flags+" --rounds 1000")
			j.start(t)
			eventually(t, "a second run", func() bool { return len(j.results(t).Runs) > 0 && listening(addr) })
			serverSweep(t, out, addr, flags+" --resume").expect(t, 1, "another sweep is writing")
			if err := j.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			j.expect(t, 1, "signal received", "--resume")
			if left := leftovers(t, kind, j.Process.Pid); len(left) > 0 || listening(addr) {
				t.Errorf("left behind: %v, or the server", left)
			}

			before := j.results(t).Runs
			rounds := before[len(before)-1].Round + 1
			serverSweep(t, out, addr, fmt.Sprint(flags, " --resume --rounds ", rounds)).expect(t, 0, "Resuming")
			if after := j.results(t).Runs; len(after) != 2*rounds || after[0] != before[0] || after[0].CPUCores == 0 || after[0].Threads == 0 {
				t.Errorf("%+v became %+v", before, after)
			}
		})
	}
}

func TestSignalAtAnyMoment(t *testing.T) {
	testenv.Slow(t)
	for _, kind := range []string{"cgroup", "docker"} {
		t.Run(kind, func(t *testing.T) {
			requireRunner(t, kind)
			for delay := time.Millisecond; delay < 2*time.Second; delay += delay / 3 {
				addr := freeAddr(t)
				j := serverSweep(t, t.TempDir(), addr, "--cpus 0.5 --rounds 1000 --runner "+kind)
				j.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
				j.start(t)
				time.Sleep(delay)
				_ = syscall.Kill(-j.Process.Pid, syscall.SIGINT) // the whole group, as a terminal does
				_ = j.Wait()
				// Before it has a handler, the signal ends it and nothing has begun.
				told := j.output.Len() == 0 || strings.Contains(j.output.String(), "signal received")
				if left := leftovers(t, kind, j.Process.Pid); len(left) > 0 || listening(addr) || !told {
					t.Errorf("after %v, left %v:\n%s", delay, left, &j.output)
				}
			}
		})
	}
}

func TestWhatSIGKILLLeavesIsCleared(t *testing.T) {
	for _, kind := range []string{"cgroup", "docker"} {
		t.Run(kind, func(t *testing.T) {
			requireRunner(t, kind)
			addr := freeAddr(t)
			j := serverSweep(t, t.TempDir(), addr, "--duration 1m --cpus 0.5 --runner "+kind)
			j.start(t)
			eventually(t, "the server", func() bool { return listening(addr) })
			if len(leftovers(t, kind, j.Process.Pid)) == 0 {
				t.Fatal("a live sweep has created nothing with its PID in the name")
			}
			if err := j.Process.Kill(); err != nil {
				t.Fatal(err)
			}
			j.expect(t, -1)
			eventually(t, "the watchdog to end the server", func() bool { return !listening(addr) })
			serverSweep(t, j.out, addr, "").expect(t, 0)
			// Another test's sweep may have begun to clear them first.
			eventually(t, "nothing to be left", func() bool { return len(leftovers(t, kind, j.Process.Pid)) == 0 })
		})
	}
}

func TestSIGKILLEndsTheLoadCommand(t *testing.T) {
	t.Parallel()
	addr, loadAddr, temp := freeAddr(t), freeAddr(t), t.TempDir()
	server := testenv.Build(t, serverPackage)
	j := newJob(t, "sweep", t.TempDir(), "--url", addr, "--load-cmd", server+" -addr "+loadAddr+" & wait", server, "-addr", addr)
	j.Env = append(j.Env, "TMPDIR="+temp)
	j.start(t)
	eventually(t, "the load command", func() bool { return listening(loadAddr) })
	if err := j.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the watchdogs to clean up", func() bool {
		files, _ := os.ReadDir(temp)
		return len(files) == 0 && !listening(addr) && !listening(loadAddr)
	})
}

func TestFullDiskLosesNoRun(t *testing.T) {
	testenv.Root(t)
	if out, err := exec.Command(testenv.Tool(t, "unshare"), "--mount", "true").CombinedOutput(); err != nil {
		testenv.Lack(t, "mount", "no mount namespace: %s", out)
	}
	t.Parallel()
	addr, spare := freeAddr(t), t.TempDir()
	j := serverSweep(t, t.TempDir(), addr, "--rounds 20 --duration 20ms")
	small := exec.Command("unshare", append([]string{"--mount", "sh", "-c", `mount -t tmpfs -o size=16k tmpfs "$0" && exec "$@"`, j.out}, j.Args...)...)
	j.Path, j.Args, j.Env = small.Path, small.Args, append(j.Env, "TMPDIR="+spare)
	j.expect(t, 1, "no space left on device", "finished runs are saved in "+spare)

	rescued, err := os.ReadDir(spare)
	if err != nil || len(rescued) != 1 {
		t.Fatalf("%v, %v", rescued, err)
	}
	j.out = filepath.Join(spare, rescued[0].Name())
	if kept, finished := len(j.results(t).Runs), strings.Count(j.output.String(), "] round "); kept != finished || kept == 0 {
		t.Errorf("%d runs finished, and %d were kept", finished, kept)
	}
}
