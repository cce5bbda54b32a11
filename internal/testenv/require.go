// Package testenv gives the tests of every module real cgroups, Docker
// images and built programs, and skips a test that the machine cannot run.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// Lack skips a test because the machine lacks something that it needs. If TEST_REQUIRE
// lists that requirement, the test fails instead. CI lists what its machine has, so that
// a test cannot pass there by skipping.
func Lack(t testing.TB, requirement, format string, args ...any) {
	t.Helper()
	why := fmt.Sprintf(format, args...)
	if slices.Contains(strings.Fields(os.Getenv("TEST_REQUIRE")), requirement) {
		t.Fatalf("TEST_REQUIRE lists %q, but %s", requirement, why)
	}
	t.Skipf("needs %s: %s", requirement, why)
}

// Linux skips the test on other systems.
func Linux(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skipf("needs Linux, and this is %s", runtime.GOOS)
	}
}

// Root requires the superuser.
func Root(t testing.TB) {
	t.Helper()
	Linux(t)
	if uid := os.Geteuid(); uid != 0 {
		Lack(t, "root", "the test runs as user %d", uid)
	}
}

// Tool requires a program on the PATH and returns its path.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Lack(t, name, "%v", err)
	}
	return path
}

// Slow skips a test that would push the everyday run past five minutes.
// CI sets SLOW_TESTS.
func Slow(t testing.TB) {
	t.Helper()
	if os.Getenv("SLOW_TESTS") == "" {
		t.Skip("slow: set SLOW_TESTS=1 to run it")
	}
}

// CleanEnv returns this process's environment without the variables that affect the Go
// runtime or fitprocs, followed by extra.
func CleanEnv(extra ...string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc(
			[]string{"GOMAXPROCS=", "GOMEMLIMIT=", "GOGC=", "GODEBUG=", "FITPROCS_", "ECS_CONTAINER_METADATA_URI"},
			func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	return append(env, extra...)
}
