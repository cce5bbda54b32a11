package doctor_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

// fleet is containers that can be made again with more flags, by name.
type fleet struct {
	t     *testing.T
	image string
	specs map[string]string // flags for docker run, IMAGE, and a command
}

func (f *fleet) name(short string) string { return fmt.Sprintf("fitprocs-%d-%s", os.Getpid(), short) }

func (f *fleet) run(short, moreFlags string) {
	f.t.Helper()
	spec := strings.Replace(f.specs[short], "IMAGE", moreFlags+" "+f.image, 1)
	_ = exec.Command("docker", "rm", "--force", f.name(short)).Run()
	docker(f.t, append([]string{"run", "--detach", "--interactive", "--network=none", "--name", f.name(short)}, strings.Fields(spec)...)...)
	awaitStart(f.t, f.name(short), 1)
}

func (f *fleet) doctor(flags ...string) *exec.Cmd {
	args := append([]string{"doctor"}, flags...)
	for short := range f.specs {
		args = append(args, f.name(short))
	}
	return exec.Command(fitprocs(f.t), args...)
}

// sick returns the containers that have a warning or an error, in doctor's order. They must come first.
func (f *fleet) sick() (names []string) {
	for i, r := range rows(f.t, f.doctor("--json")) {
		if !slices.ContainsFunc(r.Findings, func(f finding) bool { return f.Severity != "info" }) {
			continue
		}
		if i != len(names) {
			f.t.Errorf("%s comes after a healthy container", r.Container)
		}
		names = append(names, strings.TrimPrefix(r.Container, f.name("")))
		f.t.Logf("%s: %+v", r.Container, r.Findings[0].Message)
	}
	return names
}

// cure runs a container's fix, and recreates it if the comment says so.
func (f *fleet) cure(short string) {
	text := string(output(f.t, exec.Command(fitprocs(f.t), "doctor", f.name(short))))
	fixes := regexp.MustCompile(`(?m)^  fix: (.*)$`).FindAllStringSubmatch(text, -1)
	if f.t.Log(text); len(fixes) != 1 || !strings.Contains(text, "\n"+f.name(short)+"\n") || !strings.Contains(text, "\n  worth: ") {
		f.t.Fatal("want one fix and its worth, under the container's name")
	}
	output(f.t, exec.Command("sh", "-ec", fixes[0][1]))
	if flags := regexp.MustCompile(`recreate the container with (.*?) \(`).FindStringSubmatch(fixes[0][1]); flags != nil {
		f.run(short, flags[1])
	}
}

func TestTheSickAmongTenContainers(t *testing.T) {
	testenv.Slow(t)
	testenv.Root(t)
	needCPUs(t)
	const fitted = "--memory=128m --env=GOMEMLIMIT=115MiB "
	f := &fleet{t, testenv.Image(t, buildApp(t, "-ldflags=-s -w"), testenv.Build(t, "./testdata/churn", "-ldflags=-s -w"), fitprocs(t)), map[string]string{
		"thrashes":    "--memory=128m --env=GOMEMLIMIT=64MiB IMAGE /churn -live=60",
		"killed":      fitted + "--memory-swap=128m --cpus=1 IMAGE /app",
		"bursts":      fitted + "--cpus=0.2 --env=GOMAXPROCS=1 IMAGE /app -burst=1s",
		"idle":        fitted + "--cpus=1 IMAGE /app",
		"half-full":   fitted + "--cpus=1 IMAGE /app -keep=64",
		"light":       fitted + "--cpus=1 IMAGE /app -burst=20ms",
		"no-cpu":      fitted + "IMAGE /app -burst=20ms",
		"no-limits":   "IMAGE /app",
		"no-variable": "--memory=128m --cpus=1.5 IMAGE /app",
		"exec":        "--memory=128m --cpus=0.5 IMAGE /fitprocs exec -- /app",
	}}
	for short := range f.specs {
		t.Cleanup(func() { _ = exec.Command("docker", "rm", "--force", f.name(short)).Run() })
		f.run(short, "")
	}
	if err := exec.Command("docker", "exec", f.name("killed"), "/app", "-keep=200").Run(); err == nil {
		t.Fatal("200 MiB fitted into 128 MiB")
	}
	// After a restart, only the kernel's log knows of the kill.
	if log, err := os.Open("/dev/kmsg"); err == nil {
		_ = log.Close()
		docker(t, "restart", "--timeout=0", f.name("killed"))
		awaitStart(t, f.name("killed"), 2)
	}
	f.awaitThrottledPeriods("bursts", 25)

	sick := f.sick()
	if len(sick) != 3 || sick[0] != "killed" || !slices.Contains(sick, "thrashes") || !slices.Contains(sick, "bursts") {
		t.Fatalf("the sick ones are %q", sick)
	}
	for _, short := range sick {
		f.cure(short)
	}
	time.Sleep(6 * time.Second) // two more bursts
	if sick = f.sick(); len(sick) > 0 {
		t.Errorf("%q are still sick", sick)
	}
}

func (f *fleet) awaitThrottledPeriods(short string, periods int) {
	for deadline := time.Now().Add(90 * time.Second); time.Now().Before(deadline); time.Sleep(time.Second) {
		if rows(f.t, exec.Command(fitprocs(f.t), "doctor", "--json", "--sample=0", f.name(short)))[0].History.Throttling.Throttled >= periods {
			return
		}
	}
	f.t.Fatalf("%s was hardly throttled", short)
}

func TestWaitingForACPUIsFound(t *testing.T) {
	// Four threads take turns on one CPU, whatever else the machine does.
	cmd := exec.Command(testenv.Tool(t, "taskset"), "--cpu-list", "0", buildApp(t), "-busy=4")
	var report struct{ Worth struct{ Waiting float64 } }
	pid := start(t, cmd, "GOMAXPROCS=4", "FITPROCS_CPU_REQUEST=250m")
	r := inspectWithSample(t, pid)
	if err := json.Unmarshal(output(t, doctorCommand(t, "--json", pid)), &report); err != nil {
		t.Fatal(err)
	}
	if r.CPU.State != "none" {
		t.Skip("the tests themselves have a CPU limit")
	}
	if r.finding("waiting-for-cpu").Severity != "info" || r.finding("procs-above-request").Severity != "warning" || report.Worth.Waiting < 2 || report.Worth.Waiting > 5 {
		t.Errorf("got %+v, worth %+v", r, report.Worth)
	}
}
