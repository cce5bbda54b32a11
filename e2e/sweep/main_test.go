//go:build linux

// Package sweep tests the built command's sweep and demo against real servers,
// cgroups, containers and kernels.
package sweep

import (
	"bytes"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

const (
	commandPackage = "github.com/fitprocs/fitprocs/cmd/fitprocs"
	serverPackage  = "./testdata/server"
	memoryPackage  = "./testdata/memory"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// saved is the part of results.json that these tests read.
type saved struct {
	Machine struct{ Runner string }
	Runs    []struct {
		Candidate, Load, Failure         string
		Round, Requests, Errors, Threads int
		Live                             struct{ GOMAXPROCS int }
		ElapsedS                         float64 `json:"elapsed_s"`
		CPUCores                         float64 `json:"cpu_cores"`
		PeakMemory                       int64   `json:"peak_memory_bytes"`
		P99Ms                            float64 `json:"p99_ms"`
		GC                               struct{ Cycles int }
		Throttling                       struct {
			Throttled int `json:"throttled_periods"`
		}
	}
	Recommendations []struct{ Candidate, Reason string }
	Sizing          struct {
		CPUs   float64
		Reason string
		Block  block
	}
}

type block struct {
	CPUs   float64 `json:"cpu_limit"`
	Memory int64   `json:"memory_limit_bytes"`
	Env    []string
}

// A job is one use of the command, with its results in out.
type job struct {
	*exec.Cmd
	out    string
	output bytes.Buffer
}

func newJob(t testing.TB, subcommand, out string, args ...string) *job {
	j := &job{out: out, Cmd: exec.Command(testenv.Build(t, commandPackage), append([]string{subcommand, "--out", out}, args...)...)}
	j.Env, j.Stdout, j.Stderr = testenv.CleanEnv(), &j.output, &j.output
	return j
}

// serverSweep is a short sweep of the test server. flags may override its own.
func serverSweep(t testing.TB, out, addr, flags string) *job {
	args := strings.Fields("--procs 1,2 --rounds 1 --duration 200ms --rate 200 --url " + addr + " " + flags)
	return newJob(t, "sweep", out, append(args, testenv.Build(t, serverPackage), "-addr", addr)...)
}

func (j *job) start(t testing.TB) {
	t.Helper()
	if err := j.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = j.Process.Signal(os.Interrupt)
		_ = j.Wait()
	})
}

// expect runs j to its end, and checks its status and what it printed.
func (j *job) expect(t testing.TB, status int, phrases ...string) {
	t.Helper()
	if j.Process == nil {
		j.start(t)
	}
	_ = j.Wait()
	if got := j.ProcessState.ExitCode(); got != status {
		t.Fatalf("exit status %d, want %d:\n%s", got, status, &j.output)
	}
	for _, phrase := range phrases {
		if !strings.Contains(j.output.String(), phrase) {
			t.Errorf("the output lacks %q:\n%s", phrase, &j.output)
		}
	}
}

// results are empty until the first have been saved.
func (j *job) results(t testing.TB) (s saved) {
	t.Helper()
	if data, err := os.ReadFile(filepath.Join(j.out, "results.json")); err == nil {
		if err := json.Unmarshal(data, &s); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func listen(t testing.TB) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func freeAddr(t testing.TB) string {
	l := listen(t)
	defer l.Close()
	return l.Addr().String()
}

func listening(addr string) bool {
	c, err := net.Dial("tcp", addr)
	if err == nil {
		c.Close()
	}
	return err == nil
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func requireRunner(t testing.TB, kind string) {
	if kind == "docker" {
		testenv.Docker(t)
	} else {
		testenv.NewCgroup(t, 0)
	}
}
