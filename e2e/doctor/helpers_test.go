// Package doctor_test runs `fitprocs doctor` on real processes. It inspects only
// processes that it started: by PID, or in a PID namespace of their own.
package doctor_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func fitprocs(t testing.TB) string {
	return testenv.Build(t, "github.com/fitprocs/fitprocs/cmd/fitprocs")
}

func buildApp(t testing.TB, options ...string) string {
	return testenv.Build(t, "./testdata/app", options...)
}

// row repeats the JSON format without using doctor's own types, so that a change to
// those fails these tests.
type row struct {
	PID         int
	Program     string
	ContainerID string `json:"container_id"`
	Container   string
	GoVersion   string `json:"go_version"`
	CPU         struct {
		State string
		Cores float64
	}
	Memory     struct{ Bytes int64 }
	GOMAXPROCS setting
	GOMEMLIMIT setting
	GOGC       setting
	HeapBudget int64 `json:"heap_budget_bytes"`
	Collector  *collector
	History    struct {
		Throttling struct {
			Throttled int `json:"throttled_periods"`
		}
	}
	Sample   struct{ Waiting float64 }
	Threads  int
	Findings []finding
	Notes    []string
}

type setting struct {
	Value int64
	How   string
	SetBy string `json:"set_by"`
}

type finding struct {
	Code, Severity, Cause, Message, Fix string
	Change                              struct {
		OnParent bool `json:"on_parent"`
	}
}

func (r row) finding(code string) finding {
	if i := slices.IndexFunc(r.Findings, func(f finding) bool { return f.Code == code }); i >= 0 {
		return r.Findings[i]
	}
	return finding{}
}

// want checks that r has exactly these findings.
func (r row) want(t *testing.T, codes ...string) {
	t.Helper()
	var got []string
	for _, f := range r.Findings {
		// Tests may themselves run under a memory limit, and on a busy machine.
		isOfMemory := f.Code == "no-memory-limit" || f.Code == "no-heap-budget" || f.Code == "oom-killed"
		if f.Code != "waiting-for-cpu" && (!isOfMemory || r.Memory.Bytes == containerMemory) {
			got = append(got, f.Code)
		}
		if f.Message == "" || f.Fix == "" || f.Severity == "" {
			t.Errorf("incomplete finding %+v", f)
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(codes))) {
		t.Errorf("findings are %v, want %v\n%+v", got, codes, r)
	}
}

func (r row) wantProcs(t *testing.T, value int, setBy string) {
	t.Helper()
	if want := (setting{int64(value), "measured", setBy}); r.GOMAXPROCS != want {
		t.Errorf("gomaxprocs is %+v, want %+v; notes: %q", r.GOMAXPROCS, want, r.Notes)
	}
}

func (r row) wantNote(t *testing.T, text string) {
	t.Helper()
	if !strings.Contains(strings.Join(r.Notes, "\n"), text) {
		t.Errorf("the notes of %d are %q, want one with %q", r.PID, r.Notes, text)
	}
}

// launch starts cmd and ends it with the test.
func launch(t testing.TB, cmd *exec.Cmd) int {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return cmd.Process.Pid
}

// start launches the app with more variables, and waits until it is ready.
func start(t testing.TB, cmd *exec.Cmd, env ...string) int {
	t.Helper()
	needPtrace(t)
	cmd.Env = testenv.CleanEnv(env...)
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	pid := launch(t, cmd)
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatalf("%v did not get ready: %v", cmd, err)
	}
	return pid
}

func doctorCommand(t testing.TB, flags string, pid int, more ...int) *exec.Cmd {
	args := append([]string{"doctor"}, strings.Fields(flags)...)
	for _, pid := range append(more, pid) {
		args = append(args, strconv.Itoa(pid))
	}
	return exec.Command(fitprocs(t), args...)
}

func output(t testing.TB, cmd *exec.Cmd) []byte {
	t.Helper()
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("%v: %v\n%s%s", cmd, err, out, exit.Stderr)
	} else if err != nil {
		t.Fatal(err)
	}
	return out
}

func rows(t testing.TB, cmd *exec.Cmd) []row {
	t.Helper()
	var report struct {
		Schema    int
		Processes []row
	}
	out := output(t, cmd)
	if err := json.Unmarshal(out, &report); err != nil || report.Schema != 1 || len(report.Processes) == 0 {
		t.Fatalf("%v printed %s (%v)", cmd, out, err)
	}
	return report.Processes
}

// inspectNow inspects one process without a sample.
func inspectNow(t *testing.T, pid int) row {
	t.Helper()
	return rows(t, doctorCommand(t, "--json --sample 0", pid))[0]
}

// inspectWithSample inspects one process with the usual sample.
func inspectWithSample(t *testing.T, pid int) row {
	t.Helper()
	return rows(t, doctorCommand(t, "--json", pid))[0]
}

// needPtrace requires that doctor may read the memory of a sibling process.
func needPtrace(t testing.TB) {
	t.Helper()
	testenv.Linux(t)
	if scope, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); err == nil && !strings.HasPrefix(string(scope), "0") {
		testenv.Root(t)
	}
}

func needCPUs(t *testing.T) {
	t.Helper()
	if runtime.NumCPU() < 2 {
		testenv.Lack(t, "cpus", "a CPU limit of 1 has an effect only with 2 CPUs or more")
	}
}

func writeFile(t testing.TB, path string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(path, data, 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// buildWithOldGoLine builds the app in a module that says go 1.21.
func buildWithOldGoLine(t *testing.T) string {
	dir := t.TempDir()
	writeFile(t, dir+"/main.go", readFile(t, "testdata/app/main.go"))
	writeFile(t, dir+"/go.mod", []byte("module app\n\ngo 1.21\n"))
	cmd := exec.Command("go", "build", "-C", dir)
	cmd.Env = testenv.CleanEnv("GOWORK=off", "CGO_ENABLED=0")
	output(t, cmd)
	return filepath.Join(dir, "app")
}
