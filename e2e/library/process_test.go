//go:build linux

package library

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/e2e/library/probe"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

const (
	interval = 50 * time.Millisecond
	// hangTimeout only guards against a hang. Waits end as soon as their condition holds.
	hangTimeout   = time.Minute
	noMemoryLimit = math.MaxInt64
)

// process is a running probe.
type process struct {
	t       testing.TB
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     *json.Decoder
	logFile string
}

// launch starts one of ./programs in g.
func launch(t testing.TB, g *testenv.Cgroup, name string, env ...string) *process {
	t.Helper()
	return attach(t, command(g, program(t, name), env...))
}

func command(g *testenv.Cgroup, path string, env ...string) *exec.Cmd {
	cmd := g.Command(path)
	cmd.Env = append(append(cmd.Env, "FITPROCS_INTERVAL="+interval.String()), env...)
	return cmd
}

// attach starts a probe and waits for its main function. Unless the test waits
// for it first, it must exit cleanly at the end.
func attach(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, logFile: filepath.Join(t.TempDir(), "log")}
	log, err := os.Create(p.logFile)
	must(t, err)
	defer log.Close()
	cmd.Stderr = log
	p.in, err = cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	p.out = json.NewDecoder(out)
	must(t, cmd.Start())
	t.Cleanup(func() {
		if cmd.ProcessState == nil {
			if status := p.wait(); status != 0 {
				t.Errorf("the probe ended with status %d", status)
			}
		}
		if log := p.log(); t.Failed() {
			t.Logf("the probe's log ends:\n%s", log[max(0, len(log)-4000):])
		}
	})
	p.do("state")
	return p
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// killIfStuck ends the probe unless the timer is stopped.
func (p *process) killIfStuck() *time.Timer {
	return time.AfterFunc(2*hangTimeout, func() { _ = p.cmd.Process.Kill() })
}

// wait ends the probe's input and returns its exit status.
func (p *process) wait() int {
	defer p.killIfStuck().Stop()
	_ = p.in.Close()
	_ = p.cmd.Wait() // the exit status tells the caller all it needs
	return p.cmd.ProcessState.ExitCode()
}

func (p *process) pid() int { return p.cmd.Process.Pid }

// try runs one of the probe's commands.
func (p *process) try(line string) (s probe.State, err error) {
	defer p.killIfStuck().Stop()
	if _, err = fmt.Fprintln(p.in, line); err == nil {
		err = p.out.Decode(&s)
	}
	return s, err
}

func (p *process) do(line string) probe.State {
	p.t.Helper()
	s, err := p.try(line)
	if err != nil {
		p.t.Fatalf("the probe did not answer %q: %v", line, err)
	}
	return s
}

// afterTwoPolls returns the state once two whole polls have run. Counting polls gives
// the same result however slow the machine is.
func (p *process) afterTwoPolls() probe.State {
	p.t.Helper()
	start := time.Now()
	s := p.do("polls 3") // a poll has ended when the next begins
	// A scan by another test's doctor opens the same file, and passes for a poll that came early.
	for time.Since(start) < 3*interval {
		s = p.do("polls 1")
	}
	return s
}

// waitFor returns the first state that satisfies ok, or the last one if none does within
// the given time.
func (p *process) waitFor(within time.Duration, ok func(probe.State) bool) (probe.State, bool) {
	p.t.Helper()
	for deadline := time.Now().Add(within); ; time.Sleep(2 * interval) {
		if s := p.do("state"); ok(s) || time.Now().After(deadline) {
			return s, ok(s)
		}
	}
}

// eventually waits until the state satisfies ok. It is for things that are not tied to
// polls, such as Go's own updates.
func (p *process) eventually(what string, ok func(probe.State) bool) probe.State {
	p.t.Helper()
	s, reached := p.waitFor(hangTimeout, ok)
	if !reached {
		p.t.Fatalf("it never came true that %s: %+v", what, s)
	}
	return s
}

func hasProcs(n int) func(probe.State) bool {
	return func(s probe.State) bool { return s.Procs == n }
}

func (p *process) log() string {
	text, err := os.ReadFile(p.logFile)
	must(p.t, err)
	return string(text)
}

func (p *process) logLines() int { return strings.Count(p.log(), "\n") }

func (p *process) wantLog(text string) {
	p.t.Helper()
	p.eventually(fmt.Sprintf("it logs %q", text), func(probe.State) bool { return strings.Contains(p.log(), text) })
}

// anyOwner is for cases where the library does not promise who the owner is.
const anyOwner fitprocs.Owner = ""

func wantProcs(t testing.TB, s probe.State, procs int, owner fitprocs.Owner) {
	t.Helper()
	if s.Procs != procs || (owner != anyOwner && s.Status.Procs.SetBy != owner) {
		t.Fatalf("GOMAXPROCS is %d, set by %q; want %d, set by %q\n%+v", s.Procs, s.Status.Procs.SetBy, procs, owner, s.Status)
	}
}

// wantMemory checks GOMEMLIMIT against a limit in MiB, or none for 0.
func wantMemory(t testing.TB, s probe.State, limit int64) {
	t.Helper()
	want := limit << 20 * 9 / 10
	if limit == 0 {
		want = noMemoryLimit
	}
	if s.MemoryLimit != want {
		t.Fatalf("GOMEMLIMIT is %d, want %d\n%+v", s.MemoryLimit, want, s.Status)
	}
}
