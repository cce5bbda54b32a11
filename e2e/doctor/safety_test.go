package doctor_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestSecretsAndControlCharactersStayOut(t *testing.T) {
	testenv.Linux(t)
	path := writeFile(t, t.TempDir()+"/a\x1b[2J\n\u202e\xff) Z 1", readFile(t, buildApp(t)))
	pid := start(t, exec.Command(path, "-procs=5", "hunter2"), "PASSWORD=hunter2", "GOMAXPROCS_TOKEN=hunter2", "GOMAXPROCS=\x1b[31m\u009b", "GOGC=50")
	for _, flags := range []string{"--sample 0", "--sample 0 --json"} {
		out := string(output(t, doctorCommand(t, flags, pid)))
		if strings.Contains(out, "hunter2") || strings.ContainsAny(out, "\x1b\u202e\u009b") || strings.Contains(out, `\u001b`) ||
			!strings.Contains(out, "x1b[2J") || !strings.Contains(out, "env-ignored") {
			t.Errorf("doctor %s printed:\n%s", flags, out)
		}
	}
	inspectNow(t, pid).wantProcs(t, 5, "program")
}

func TestAnUnreadableProcessGetsANoteAndTheScanGoesOn(t *testing.T) {
	testenv.Linux(t)
	program := readFile(t, buildApp(t))
	// The kernel needs only the segments, which come before the debugging data.
	truncated := start(t, exec.Command(writeFile(t, t.TempDir()+"/cut", program[:len(program)-4096]), "-procs=4"))
	hugePath := writeFile(t, t.TempDir()+"/huge", program)
	if err := os.Truncate(hugePath, 5<<30); err != nil {
		t.Fatal(err)
	}
	zombie := launch(t, exec.Command("true"))
	for !bytes.Contains(readFile(t, fmt.Sprintf("/proc/%d/stat", zombie)), []byte(") Z ")) {
		time.Sleep(5 * time.Millisecond)
	}
	const beyondPIDMax = 1 << 23
	notes := map[int]string{
		start(t, exec.Command(hugePath)):       "over 4 GiB",
		launch(t, exec.Command("sleep", "60")): "not a Go program",
		zombie:                                 "zombie",
		beyondPIDMax:                           "no such process",
	}
	pids := []int{}
	for pid := range notes {
		pids = append(pids, pid)
	}
	listed := rows(t, doctorCommand(t, "--json --sample 100ms", truncated, pids...))
	if len(listed) != len(notes)+1 {
		t.Errorf("got %+v", listed)
	}
	for _, r := range listed {
		if r.PID == truncated {
			r.wantProcs(t, 4, "program")
		} else if r.wantNote(t, notes[r.PID]); r.GOMAXPROCS.How != "" || len(r.Findings) > 0 {
			t.Errorf("got %+v", r)
		}
	}
}

func TestWithoutPrivileges(t *testing.T) {
	testenv.Root(t)
	pid := start(t, testenv.NewCgroup(t, 0.5).Command(buildApp(t)))
	asNobody := func(flags string) *exec.Cmd {
		return exec.Command(testenv.Tool(t, "setpriv"), append([]string{"--reuid=65534", "--regid=65534", "--clear-groups"}, doctorCommand(t, flags, pid).Args...)...)
	}
	r := rows(t, asNobody("--json --sample 0"))[0]
	if r.wantNote(t, "run as root"); r.CPU.Cores != 0.5 || r.Program != "app" || r.GOMAXPROCS.How != "" {
		t.Errorf("got %+v", r)
	}
	check := asNobody("--check --sample 0")
	if out, _ := check.CombinedOutput(); check.ProcessState.ExitCode() != 1 {
		t.Errorf("a check that saw nothing ended with %v:\n%s", check.ProcessState, out)
	}
}

func TestAnObfuscatedProgramIsInferred(t *testing.T) {
	testenv.Linux(t)
	program := bytes.ReplaceAll(readFile(t, buildApp(t)), []byte("runtime.procresize"), []byte("runtime.obfuscated"))
	r := inspectNow(t, start(t, exec.Command(writeFile(t, t.TempDir()+"/odd", program), "-procs=7"), "GOMAXPROCS=3"))
	if r.wantNote(t, "was not recognised"); r.GOMAXPROCS != (setting{3, "inferred", "env"}) || r.GOMEMLIMIT.How != "inferred" {
		t.Errorf("got %+v", r)
	}
}

func TestCheck(t *testing.T) {
	needCPUs(t)
	tooHigh := start(t, testenv.NewCgroup(t, 1).Command(buildApp(t), "-procs=3"))
	pinned := start(t, testenv.NewCgroup(t, 2).Command(buildApp(t)), "GOMAXPROCS=2")
	for _, c := range []struct {
		flags       string
		pid, status int
	}{
		{"", tooHigh, 0}, {"--check", tooHigh, 3}, {"--check --json", tooHigh, 3}, {"--fail-on error", tooHigh, 0},
		{"--check --ignore procs-above-quota", tooHigh, 0}, {"--check --ignore throttled", tooHigh, 3},
		{"--check", pinned, 0}, {"--fail-on info", pinned, 3},
	} {
		cmd := doctorCommand(t, "--sample 0 "+c.flags, c.pid)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != c.status {
			t.Errorf("%v ended with %v, want %d:\n%s", cmd, cmd.ProcessState, c.status, out)
		}
	}
	if listed := rows(t, doctorCommand(t, "--json --sample 0", pinned, tooHigh)); listed[0].PID != tooHigh {
		t.Errorf("the worst is not first: %+v", listed)
	}
}

func TestWatchFollowsAResize(t *testing.T) {
	group := testenv.NewCgroup(t, 1)
	cmd := doctorCommand(t, "--watch --json --sample 0", start(t, group.Command(buildApp(t))))
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	launch(t, cmd)
	lines, cores := bufio.NewScanner(out), 0.0
	// If the new limit never shows, the loop ends when the app exits by itself.
	for cores != 0.5 && lines.Scan() {
		var report struct{ Processes []row }
		if err := json.Unmarshal(lines.Bytes(), &report); err != nil {
			t.Fatal(err)
		}
		cores = report.Processes[0].CPU.Cores
		group.SetQuota(t, 0.5)
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil || cores != 0.5 {
		t.Errorf("it last saw a quota of %v, and ended with %v", cores, err)
	}
}
