//go:build linux

package differential

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/e2e/differential/program"
	"github.com/fitprocs/fitprocs/e2e/differential/verdict"
	"github.com/fitprocs/fitprocs/e2e/internal/guest"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

const (
	batchFile      = "/batch.json"
	outcomesPrefix = "outcomes: "
	guestScript    = `mkdir /dev/shm && mount -t tmpfs tmpfs /dev/shm &&
TEST_IN_GUEST=1 tests -test.v -test.run='^TestInsideGuest$'`

	// guestTimePerProgram leaves room for reruns.
	guestTimePerProgram = 5 * time.Minute
	// maxGuestJobs is how many of the largest limits fit in the guest's memory.
	maxGuestJobs = 3
)

// runInGuest boots once, and has a copy of these tests run the batch there.
func runInGuest(t *testing.T, b batch) []verdict.Outcome {
	t.Helper()
	dir := t.TempDir()
	tests, input := filepath.Join(dir, "tests"), filepath.Join(dir, "batch")
	build := exec.Command("go", "test", "-c", "-vet=off", "-o", tests)
	build.Env = testenv.CleanEnv("CGO_ENABLED=0", "GOARCH=amd64")
	output, err := build.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", build, err, output)
	}
	b.Jobs = min(b.Jobs, maxGuestJobs)
	encoded, err := json.Marshal(b)
	must(t, err)
	testenv.WriteFile(t, input, string(encoded))

	fmt.Fprintf(t.Output(), "running %d in QEMU, which prints nothing until it ends\n", len(b.Specs))
	result := guest.Run(t, guest.Spec{
		Programs: append(buildSubjects(t, b.Rules.Imports, "GOARCH=amd64"), tests),
		Files:    map[string]string{batchFile: input},
		Script:   guestScript,
		Timeout:  time.Duration(1+len(b.Specs)) * guestTimePerProgram,
	})
	progress, rest, found := strings.Cut(result.Output, outcomesPrefix)
	if !found || result.Status != 0 {
		t.Fatalf("the guest ended with status %d:\n%s", result.Status, result.Output)
	}
	_, progress, _ = strings.Cut(progress, "\n") // the line that names the test
	fmt.Fprint(t.Output(), progress)
	var outcomes []verdict.Outcome
	must(t, json.NewDecoder(strings.NewReader(rest)).Decode(&outcomes))
	return outcomes
}

func TestInsideGuest(t *testing.T) {
	if os.Getenv("TEST_IN_GUEST") == "" {
		t.Skip("TestMany runs it in QEMU")
	}
	encoded, err := os.ReadFile(batchFile)
	must(t, err)
	var b batch
	must(t, json.Unmarshal(encoded, &b))
	encoded, err = json.Marshal(b.run(t.Context(), t, inCgroup))
	must(t, err)
	fmt.Printf("%s%s\n", outcomesPrefix, encoded)
}

// inCgroup is for the guest only, which has no swap, and whose cgroups end with it.
func inCgroup(ctx context.Context, spec program.Spec, build string) (verdict.Run, error) {
	dir, err := os.MkdirTemp("/sys/fs/cgroup", "run")
	if err != nil {
		return verdict.Run{}, err
	}
	const period = 100_000
	script := fmt.Sprintf(`cd %s && echo %dM >memory.max && echo %.0f %d >cpu.max && ulimit -n %d &&
echo $$ >cgroup.procs || exit 125; exec "$@"`, dir, spec.LimitMiB, spec.CPUs*period, period, spec.NoFile)
	// The children of a subject that died must not keep their memory.
	defer func() { _ = os.WriteFile(dir+"/cgroup.kill", []byte("1"), 0) }()
	return execute(ctx, spec, "sh", "-c", script, "sh", build)
}
