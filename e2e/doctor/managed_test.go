package doctor_test

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestProcessesThatFitprocsLooksAfterAreHealthy(t *testing.T) {
	needCPUs(t)
	stripped := []string{"-ldflags=-s -w", "-buildmode=pie"}
	auto, adaptive := patient(t, append(stripped, "-tags=auto")...), patient(t, "-tags=adaptive")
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
		{"exec", []string{fitprocs(t), "exec", "--", patient(t)}, nil, 1, "fitprocs-exec"},
		{"exec with a minimum", []string{fitprocs(t), "exec", "--", patient(t)}, []string{"FITPROCS_MIN=6"}, 6, "fitprocs-exec"},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, group := range []*testenv.Cgroup{testenv.NewCgroup(t, 1), testenv.NewCgroup(t, 1).Child(t, 0)} {
				r := glance(t, start(t, group.Command(c.argv[0], c.argv[1:]...), c.env...))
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

func TestTheMarkHidesNoFault(t *testing.T) {
	needCPUs(t)
	auto := patient(t, "-ldflags=-s -w", "-buildmode=pie", "-tags=auto")
	r := glance(t, start(t, testenv.NewCgroup(t, 1).Command(auto, "-procs=7")))
	r.wantProcs(t, 7, "program")
	r.want(t, "procs-above-quota")

	r = glance(t, start(t, testenv.NewCgroup(t, 1).Command(patient(t)), "FITPROCS_EXEC=GOMAXPROCS=1", "GOMAXPROCS=7"))
	r.wantProcs(t, 7, "env")
	r.want(t, "procs-above-quota", "env-pins-value")
}

func TestHeapBudget(t *testing.T) {
	auto := patient(t, "-ldflags=-s -w", "-buildmode=pie", "-tags=auto")
	const limit, budget = "FITPROCS_MEMORY_LIMIT=256Mi", "FITPROCS_HEAP_BUDGET=64Mi"
	wantText := func(pid int, want string) {
		t.Helper()
		if text := string(output(t, doctorCommand(t, "--sample 0", pid))); !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}

	if r := glance(t, start(t, exec.Command(auto), limit, budget, "GOGC=150")); r.HeapBudget != 0 || r.GOGC != (setting{Value: 150, SetBy: "env"}) {
		t.Errorf("with GOGC=150: %+v", r)
	}

	idle := start(t, exec.Command(auto), limit, budget)
	if r := glance(t, idle); r.HeapBudget != 64<<20 || r.GOGC != (setting{Value: 100, SetBy: "go"}) {
		t.Errorf("idle: %+v", r)
	}
	wantText(idle, "heap budget: 64MiB; fitprocs is not raising GOGC")

	busy := start(t, exec.Command(auto, "-allocate"), limit, budget)
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		r := glance(t, busy)
		if r.GOGC.SetBy == "fitprocs" && r.GOGC.Value > 100 {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("allocating: %+v", r)
		}
	}
	wantText(busy, "heap budget: 64MiB; fitprocs has raised GOGC to ")
}
