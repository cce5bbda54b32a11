//go:build linux

package sweep

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestAlternatingLoadsShareOneProcess(t *testing.T) {
	t.Parallel()
	addr, dir := freeAddr(t), t.TempDir()
	j := newJob(t, "sweep", filepath.Join(dir, "out"), "--procs", "1,2", "--rounds", "1", "--url", addr, "--gc", "--env", "FAULT=collect",
		"--rate", "120", "--arrivals", "poisson", "--burst", "4", "--seed", "1", "--alternate", "200ms", "--duration", "400ms",
		"sh", "-c", `echo >> starts; sleep 60 & exec "$0" -addr "$1"`, testenv.Build(t, serverPackage), addr)
	j.Dir = dir
	j.expect(t, 0, "120/s", "full load")
	runs := j.results(t).Runs
	if starts, _ := os.ReadFile(filepath.Join(dir, "starts")); len(starts) != 2 || len(runs) != 4 {
		t.Fatalf("%d starts gave %+v", len(starts), runs)
	}
	if a, b := runs[0], runs[2]; a.Load != "120/s" || a.Requests != b.Requests || a.Requests%4 != 0 {
		t.Errorf("the candidates of a round were sent requests at different times: %+v and %+v", a, b)
	}
	for _, run := range runs {
		if run.GC.Cycles == 0 {
			t.Errorf("every request runs a garbage collection, but none was counted: %+v", run)
		}
	}
}

func TestUsersImage(t *testing.T) {
	image := testenv.Image(t, testenv.Build(t, serverPackage))
	t.Parallel()
	addr := freeAddr(t)
	j := newJob(t, "sweep", t.TempDir(), "--image", image, "--cpus", "0.5", "--memory", "64Mi", "--procs", "1", "--rounds", "1",
		"--duration", "200ms", "--url", addr, "/server", "-addr", addr)
	j.expect(t, 0, "(docker)")
	if runs := j.results(t).Runs; len(runs) != 1 || runs[0].Requests == 0 {
		t.Errorf("runs: %+v", runs)
	}
}

func TestDemoUnderACPULimit(t *testing.T) {
	requireRunner(t, "cgroup")
	out := t.TempDir()
	for range 2 { // the second replaces the first
		j := newJob(t, "demo", out, "--rounds", "1", "--duration", "800ms") // any shorter, and chance may send no burst
		j.expect(t, 0, "with a CPU limit of", "against automaxprocs", "peak memory", "too few rounds to judge", "report.html")
		if runs := j.results(t).Runs; len(runs) != 6 {
			t.Errorf("runs: %+v", runs)
		}
	}
}

func TestUserWhoCannotSetALimit(t *testing.T) {
	testenv.Root(t)
	t.Parallel()
	dir, err := os.MkdirTemp("", "fitprocs-test-")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	const nobody = 65534
	if err := os.Chown(dir, nobody, nobody); err != nil {
		t.Fatal(err)
	}
	asNobody := func(j *job) *job {
		j.Dir, j.Env = dir, []string{"PATH=" + dir}
		j.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		return j
	}
	asNobody(serverSweep(t, "sweep", freeAddr(t), "--cpus 0.5")).expect(t, 1, "cannot enforce", "To set a CPU limit")
	asNobody(newJob(t, "demo", "demo", "--rounds", "1", "--duration", "100ms")).expect(t, 0, "No CPU limit can be set", "with no CPU limit")
	if _, err := os.Stat(filepath.Join(dir, "demo", "report.html")); err != nil {
		t.Error(err)
	}
}
