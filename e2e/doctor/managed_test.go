package doctor_test

import (
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestProcessesThatUseFitprocsHaveNoFindings(t *testing.T) {
	needCPUs(t)
	stripped := []string{"-ldflags=-s -w", "-buildmode=pie"}
	auto, adaptive := buildApp(t, append(stripped, "-tags=auto")...), buildApp(t, "-tags=adaptive")
	for _, c := range []struct {
		name  string
		argv  []string
		env   []string
		procs int // 0 if it varies
		setBy string
	}{
		{"auto", []string{auto}, nil, 1, "fitprocs"},
		{"auto with a minimum", []string{auto}, []string{"FITPROCS_MIN=6"}, 6, "fitprocs"},
		{"auto once", []string{auto}, []string{"FITPROCS_MODE=once"}, 1, "fitprocs"},
		{"adaptive in code", []string{adaptive}, nil, 0, "fitprocs"},
		{"exec", []string{fitprocs(t), "exec", "--", buildApp(t)}, nil, 1, "fitprocs-exec"},
		{"exec with a minimum", []string{fitprocs(t), "exec", "--", buildApp(t)}, []string{"FITPROCS_MIN=6"}, 6, "fitprocs-exec"},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, group := range []*testenv.Cgroup{testenv.NewCgroup(t, 1), testenv.NewCgroup(t, 1).Child(t, 0)} {
				r := inspectNow(t, start(t, group.Command(c.argv[0], c.argv[1:]...), c.env...))
				if c.procs == 0 {
					r.wantProcs(t, int(r.GOMAXPROCS.Value), c.setBy)
				} else {
					r.wantProcs(t, c.procs, c.setBy)
				}
				r.want(t)
			}
		})
	}
}

func TestAValueChangedAfterExecIsReported(t *testing.T) {
	needCPUs(t)
	r := inspectNow(t, start(t, testenv.NewCgroup(t, 1).Command(buildApp(t)), "FITPROCS_EXEC=GOMAXPROCS=1", "GOMAXPROCS=7"))
	r.wantProcs(t, 7, "env")
	r.want(t, "procs-above-quota")
}

func TestHeapBudget(t *testing.T) {
	auto := buildApp(t, "-ldflags=-s -w", "-buildmode=pie", "-tags=auto")
	const limit, budget = "FITPROCS_MEMORY_LIMIT=256Mi", "FITPROCS_HEAP_BUDGET=64Mi"
	wantText := func(pid int, want string) {
		t.Helper()
		if text := string(output(t, doctorCommand(t, "--verbose --sample 0", pid))); !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}

	if r := inspectNow(t, start(t, exec.Command(auto), limit, budget, "GOGC=150")); r.HeapBudget != 0 || r.GOGC != (setting{Value: 150, SetBy: "env"}) {
		t.Errorf("with GOGC=150: %+v", r)
	}

	idle := start(t, exec.Command(auto), limit, budget)
	if r := inspectNow(t, idle); r.HeapBudget != 64<<20 || r.GOGC != (setting{Value: 100, SetBy: "go"}) {
		t.Errorf("idle: %+v", r)
	}
	wantText(idle, "heap budget: 64MiB; fitprocs is not raising GOGC")

	// The app keeps a live heap, because without one garbage collection is so cheap
	// that the library lowers GOGC again. The library may also change GOGC between two
	// scans, so each check is repeated.
	busy := start(t, exec.Command(auto, "-keep=8", "-allocate"), limit, budget)
	eventually(t, "GOGC raised, in JSON", func() bool {
		gogc := inspectNow(t, busy).GOGC
		return gogc.SetBy == "fitprocs" && gogc.Value > 100
	})
	eventually(t, "GOGC raised, in the text", func() bool {
		return strings.Contains(string(output(t, doctorCommand(t, "--verbose --sample 0", busy))), "heap budget: 64MiB; fitprocs has raised GOGC to ")
	})
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never saw %s", what)
		}
	}
}

func TestTheLibraryIsOverridden(t *testing.T) {
	needCPUs(t)
	run := func(env ...string) int {
		return start(t, testenv.NewCgroup(t, 1).Command(buildApp(t, "-ldflags=-s -w", "-buildmode=pie", "-tags=auto"), "-procs=7"), env...)
	}
	r := inspectNow(t, run())
	r.wantProcs(t, 7, "program")
	r.want(t, "procs-above-quota", "fitprocs-overridden")
	fixed := run(strings.Fields(r.finding("fitprocs-overridden").Fix)[0])
	eventually(t, "the fix work", func() bool { return inspectNow(t, fixed).GOMAXPROCS.Value == 1 })
}

func TestExplainShowsLiveValuesBesideWantedOnes(t *testing.T) {
	pid := start(t, testenv.NewCgroup(t, 0.5).Command(buildApp(t), "-procs=7"), "FITPROCS_MIN=3")
	text := string(output(t, exec.Command(fitprocs(t), "explain", strconv.Itoa(pid))))
	if !regexp.MustCompile(`GOMAXPROCS +7 +set by the program; fitprocs would set 3`).MatchString(text) {
		t.Errorf("got:\n%s", text)
	}
}
