//go:build linux

// Package library tests the library inside real programs: in this machine's
// cgroups, in Docker, and under a cgroup v2 kernel with 8 CPUs in QEMU.
package library

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const module = "github.com/fitprocs/fitprocs"

// autoGo121 is the program "auto", built in a module whose go line is 1.21. Go then
// neither reads the CPU limit nor updates GOMAXPROCS.
const autoGo121 = "auto-go1.21"

// program returns the path of one of ./programs.
func program(t testing.TB, name string, options ...string) string {
	t.Helper()
	if inGuest {
		return filepath.Join(guestPrograms, name)
	}
	if name == autoGo121 {
		name, options = "auto", append(options, "GOWORK=off", "-modfile=testdata/go1.21.mod")
	}
	return testenv.Build(t, module+"/e2e/library/programs/"+name, options...)
}

// needTwoCPUs skips where every quota would give the same GOMAXPROCS.
func needTwoCPUs(t testing.TB) {
	t.Helper()
	if runtime.NumCPU() < 2 {
		testenv.Lack(t, "cpus", "this machine has one")
	}
}

func write(t testing.TB, g *testenv.Cgroup, file, value string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(g.Dir, file), []byte(value), 0); err != nil {
		t.Fatal(err)
	}
}
