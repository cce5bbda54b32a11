package doctor_test

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestFindingsOfIdleProcesses(t *testing.T) {
	needCPUs(t)
	for _, c := range []struct {
		name       string
		quota      float64
		env, flags string
		procs      int
		setBy      string
		want       string
	}{
		{"Go's default of 2 under 1", 1, "", "", 2, "go", ""},
		{"no quota", 0, "", "", runtime.NumCPU(), "go", ""},
		{"a right value set in code", 1, "", "-procs=1", 1, "program", ""},
		{"Go's own value set in code", 1, "", "-procs=2", 2, "program", ""},
		{"too many", 1, "", "-procs=3", 3, "program", "procs-above-quota"},
		{"too few", 2, "", "-procs=1", 1, "program", "procs-below-quota"},
		{"rounded down", 1.5, "", "-procs=1", 1, "program", ""},
		{"overridden", 1, "GOMAXPROCS=2", "-procs=1", 1, "program", "env-overridden"},
		{"memory overridden", 1, "GOMEMLIMIT=20MiB", "-memory=30000000", 2, "go", "env-overridden"},
		{"millicores", 0.5, "GOMAXPROCS=500m", "", 2, "go", "env-ignored"},
		{"empty variable", 0.5, "GOMAXPROCS=", "", 2, "go", ""},
		{"pinned", 2, "GOMAXPROCS=2", "", 2, "env", "env-pins-value"},
		{"pinned below Go's minimum", 1, "GOMAXPROCS=1", "", 1, "env", ""},
		{"a bad setting", 1, "FITPROCS_MODE=folow", "", 2, "go", "bad-setting"},
		{"GOMEMLIMIT without its unit", 1, "GOMEMLIMIT=512", "", 2, "go", "memory-limit-too-low"},
		{"GOMEMLIMIT outgrown", 1, "GOMEMLIMIT=8MiB", "-keep=12", 2, "go", "memory-limit-too-low"},
		{"no collections", 1, "GOGC=off", "", 2, "go", "gc-off"},
		{"pinned with no quota to follow", 0, "GOMAXPROCS=1", "", 1, "env", ""},
		{"pinned with updates off", 2, "GOMAXPROCS=2 GODEBUG=updatemaxprocs=0", "", 2, "env", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			cmd := testenv.NewCgroup(t, c.quota).Command(buildApp(t), strings.Fields(c.flags)...)
			r := inspectNow(t, start(t, cmd, strings.Fields(c.env)...))
			if c.quota == 0 && r.CPU.State != "none" {
				t.Skip("this case needs a process without a CPU limit, and the tests themselves have one")
			}
			r.wantProcs(t, c.procs, c.setBy)
			r.want(t, strings.Fields(c.want)...)
		})
	}
}

// withCPUCount adds procs-above-quota, which a runtime that ignores the limit also
// gets on a machine with more than 2 CPUs.
func withCPUCount(code string) []string {
	if runtime.NumCPU() > 2 {
		return []string{code, "procs-above-quota"}
	}
	return []string{code}
}

func TestOldGoLine(t *testing.T) {
	needCPUs(t)
	command := func(program string) *exec.Cmd { return testenv.NewCgroup(t, 1).Command(program) }
	old := buildWithOldGoLine(t)
	r := inspectNow(t, start(t, command(old)))
	r.wantProcs(t, runtime.NumCPU(), "cpu-count")
	r.want(t, withCPUCount("old-go-line")...)

	fixed := inspectNow(t, start(t, command(old), strings.Fields(r.finding("old-go-line").Fix)[0]))
	fixed.wantProcs(t, 2, "go")
	fixed.want(t)
	inspectNow(t, start(t, command(old), "GOMAXPROCS=1")).want(t)
	inspectNow(t, start(t, command(buildApp(t)), "GODEBUG=containermaxprocs=0")).want(t, withCPUCount("old-go-line")...)
}

func TestParentLimit(t *testing.T) {
	needCPUs(t)
	group := testenv.NewCgroup(t, 1).Child(t, 0)
	r := inspectNow(t, start(t, group.Command(buildApp(t))))
	r.wantProcs(t, runtime.NumCPU(), "go")
	r.want(t, withCPUCount("parent-limit-missed")...)
	inspectNow(t, start(t, group.Command(buildApp(t)), "GOMAXPROCS=1")).want(t)
}

func TestSharedQuota(t *testing.T) {
	needCPUs(t)
	shared, apart := testenv.NewCgroup(t, 1), testenv.NewCgroup(t, 1)
	a, b, alone := start(t, shared.Command(buildApp(t))), start(t, shared.Command(buildApp(t))), start(t, apart.Command(buildApp(t)))
	for _, r := range rows(t, doctorCommand(t, "--json --sample 0", a, b, alone)) {
		if r.PID == alone {
			r.want(t)
		} else {
			r.want(t, "shared-quota")
		}
	}
}

// The quotas are small so that they run out even on a loaded machine.
func TestThrottling(t *testing.T) {
	needCPUs(t)
	wantCause := func(t *testing.T, r row, cause string) {
		t.Helper()
		if got := r.finding("throttled").Cause; got != cause {
			t.Errorf("the cause is %q, want %q: %+v", got, cause, r)
		}
	}
	t.Run("Go's default, once it is throttled", func(t *testing.T) {
		r := inspectWithSample(t, start(t, testenv.NewCgroup(t, 0.1).Command(buildApp(t), "-busy=2")))
		r.want(t, "procs-above-quota", "throttled")
		wantCause(t, r, "too-many-procs")
	})
	t.Run("too little quota, and its fix", func(t *testing.T) {
		pid := start(t, testenv.NewCgroup(t, 0.1).Command(buildApp(t), "-busy=1", "-procs=1"))
		r := inspectWithSample(t, pid)
		r.want(t, "throttled")
		wantCause(t, r, "too-little-quota")
		fix := r.finding("throttled").Fix
		if !strings.HasPrefix(fix, "echo ") || !strings.Contains(fix, "fitprocs-test-") {
			t.Fatalf("the fix %q is not about the test's cgroup", fix)
		}
		output(t, exec.Command("sh", "-c", fix))
		if cores := inspectNow(t, pid).CPU.Cores; cores != 0.2 {
			t.Errorf("after %q the quota is %v", fix, cores)
		}
	})
	t.Run("a neighbour under the same parent", func(t *testing.T) {
		parent := testenv.NewCgroup(t, 0.2)
		pid := start(t, parent.Child(t, 0).Command(buildApp(t), "-procs=1"))
		launch(t, parent.Child(t, 0).Command("/bin/sh", "-c", "while :; do :; done"))
		r := inspectWithSample(t, pid)
		r.want(t, "throttled", "shared-quota")
		wantCause(t, r, "shared-quota")
	})
	t.Run("two containers under a pod-level limit", func(t *testing.T) {
		pod := testenv.NewCgroup(t, 0.2)
		a, b := start(t, pod.Child(t, 0.2).Command(buildApp(t), "-busy=1", "-procs=1")), start(t, pod.Child(t, 0.2).Command(buildApp(t), "-busy=1", "-procs=1"))
		for _, r := range rows(t, doctorCommand(t, "--json --sample 3s", a, b)) {
			r.want(t, "throttled", "shared-quota")
			wantCause(t, r, "shared-quota")
			if f := r.finding("throttled"); !f.Change.OnParent || !strings.Contains(f.Fix, pod.Dir+"/cpu.") {
				t.Errorf("the fix is not for the pod: %+v", f)
			}
		}
	})
	t.Run("idle", func(t *testing.T) {
		inspectWithSample(t, start(t, testenv.NewCgroup(t, 0.5).Command(buildApp(t)))).want(t)
	})
}
