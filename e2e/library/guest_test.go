//go:build linux

package library

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fitprocs/fitprocs/e2e/internal/guest"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

const guestPrograms = "/programs"

var inGuest = os.Getenv("TEST_IN_GUEST") != ""

// rerunInGuest runs the calling test again in a guest that holds the programs.
func rerunInGuest(t *testing.T, programs ...string) {
	t.Helper()
	guest.Require(t)
	tests := filepath.Join(t.TempDir(), "tests")
	build := exec.Command("go", "test", "-c", "-vet=off", "-o", tests)
	build.Env = testenv.CleanEnv("CGO_ENABLED=0", "GOARCH=amd64")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", build, err, out)
	}
	files := map[string]string{}
	for _, name := range programs {
		files[filepath.Join(guestPrograms, name)] = program(t, name, "GOARCH=amd64")
	}
	result := guest.Run(t, guest.Spec{
		Programs: []string{tests}, Files: files,
		Script: fmt.Sprintf("TEST_IN_GUEST=1 tests -test.v -test.parallel=4 -test.run='^%s$'", t.Name()),
	})
	var report strings.Builder
	for line := range strings.Lines(result.Output) {
		if !strings.HasPrefix(line, "=== ") {
			report.WriteString("| " + line)
		}
	}
	t.Logf("in the guest:\n%s", &report)
	if result.Status != 0 || !strings.Contains(result.Output, "--- PASS: "+t.Name()) || strings.Contains(result.Output, "--- SKIP") {
		t.Errorf("the guest's tests failed or skipped (status %d)", result.Status)
	}
}

// TestCgroupV2 holds all that needs the guest, so that it boots once.
func TestCgroupV2(t *testing.T) {
	if !inGuest {
		rerunInGuest(t, "auto", autoGo121, "bare")
		return
	}
	parallel(t, "hand-back after the limit goes", testHandBackAfterLimit)
	parallel(t, "hand-back after Stop", testHandBackAfterStop)
	parallel(t, "program sets procs before any limit", testProgramSetsProcsFirst)
	parallel(t, "Start just after a resize", testStartAfterResize)
	for _, name := range []string{"auto", autoGo121} {
		for _, c := range changes {
			parallel(t, name+"/"+c.name, func(t *testing.T) { c.test(t, name) })
		}
		for _, c := range lifecycle {
			parallel(t, name+"/"+c.name, func(t *testing.T) { c.test(t, name) })
		}
	}
	parallel(t, "GOMEMLIMIT follows the use", func(t *testing.T) {
		g := testenv.NewCgroup(t, 1)
		write(t, g, "memory.max", fmt.Sprint(256*mib))
		must(t, os.MkdirAll("/dev/shm", 0o755)) // the guest's /dev is a tmpfs
		testFollowsTheUse(t, launch(t, g, "auto"))
	})
	parallel(t, "faults", testFaults)
	parallel(t, "partial readings", testPartialReadings)
	parallel(t, "throttling by a parent", testParentThrottling)
}

// Where huge pages are always on, the kernel gives memory out and takes it back 2 MiB at a
// time, and keeps charging for one that was freed in part.
func TestHugePages(t *testing.T) {
	if !inGuest {
		testenv.Slow(t)
		rerunInGuest(t, "heapbudget")
		return
	}
	must(t, os.WriteFile("/sys/kernel/mm/transparent_hugepage/enabled", []byte("always"), 0))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1 << 16, Max: 1 << 16})) // the kernel's own leaves no budget
	g := testenv.NewCgroup(t, 1)
	write(t, g, "memory.max", fmt.Sprint(512*mib))
	p := launch(t, g, "heapbudget", "FITPROCS_INTERVAL=1s")
	p.raiseGOGC(512)
	stat, err := os.ReadFile(filepath.Join(g.Dir, "memory.stat"))
	if must(t, err); strings.Contains(string(stat), "anon_thp 0\n") {
		t.Fatal("the heap has no huge pages")
	}
	wantMemory(t, p.do("state"), 512)
	testReleaseWhileBusy(t, p)
}

func parallel(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(t)
	})
}
