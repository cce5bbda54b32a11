//go:build linux

package library

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

// container is a probe in Docker.
type container struct {
	*process
	name string
}

// runContainer takes docker's flags and the command, each split at spaces.
func runContainer(t *testing.T, image, flags, command string) container {
	t.Helper()
	name := fmt.Sprintf("fitprocs-test-%d-%08x", os.Getpid(), rand.Uint32())
	t.Cleanup(func() { docker(t, "rm", "--force", name) })
	args := slices.Concat(
		[]string{"run", "--interactive", "--name", name, "--network=none", "--env=FITPROCS_INTERVAL=" + interval.String()},
		strings.Fields(flags), []string{image}, strings.Fields(command))
	return container{attach(t, exec.Command("docker", args...)), name}
}

func docker(t testing.TB, args ...string) string {
	t.Helper()
	cmd := exec.Command("docker", args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (c container) inspect(t *testing.T, field string) string {
	t.Helper()
	return docker(t, "inspect", "--format={{.State."+field+"}}", c.name)
}

func TestDocker(t *testing.T) {
	needTwoCPUs(t)
	testenv.Docker(t)
	tool := testenv.Build(t, module+"/cmd/fitprocs")
	image := testenv.Image(t, program(t, "auto"), program(t, "bare"), tool)

	for _, namespace := range []string{"host", "private"} {
		parallel(t, "follows updates with cgroupns="+namespace, func(t *testing.T) { testDockerUpdate(t, image, namespace) })
	}
	parallel(t, "cpuset", func(t *testing.T) {
		c := runContainer(t, image, "--cpus=1.5 --cpuset-cpus=0", "/auto")
		wantProcs(t, c.do("state"), 1, fitprocs.ByFitprocs)
		docker(t, "update", "--cpuset-cpus=0,1", c.name)
		wantProcs(t, c.afterTwoPolls(), 2, fitprocs.ByFitprocs)
	})
	parallel(t, "quota imposed on an ordinary user", func(t *testing.T) {
		c := runContainer(t, image, "--user=65534 --read-only --cap-drop=all", "/auto")
		wantProcs(t, c.do("state"), runtime.NumCPU(), fitprocs.ByRuntime)
		docker(t, "update", "--cpus=0.5", c.name)
		wantProcs(t, c.afterTwoPolls(), 1, fitprocs.ByFitprocs)
	})
	parallel(t, "the import prevents an OOM kill", func(t *testing.T) { testOOM(t, image) })
	parallel(t, "exec", func(t *testing.T) { testExec(t, image) })
	parallel(t, "explain from outside", func(t *testing.T) { testExplainPID(t, image, tool) })
}

func testDockerUpdate(t *testing.T, image, namespace string) {
	c := runContainer(t, image, "--cpus=1 --memory=200m --memory-swap=1g --cgroupns="+namespace, "/auto")
	s := c.do("state")
	wantProcs(t, s, 1, fitprocs.ByFitprocs)
	wantMemory(t, s, 200)
	c.wantLog("set GOMAXPROCS=1 (CPU limit of 1)")
	for _, step := range []struct {
		cpus   float64
		memory int64
	}{{1.5, 400}, {0.5, 100}} {
		docker(t, "update", fmt.Sprint("--cpus=", step.cpus), fmt.Sprintf("--memory=%dm", step.memory), c.name)
		s := c.afterTwoPolls()
		wantProcs(t, s, roundUp(step.cpus), fitprocs.ByFitprocs)
		wantMemory(t, s, step.memory)
	}
}

// By default Go lets the heap reach twice what is live, here 120% of the limit.
func testOOM(t *testing.T, image string) {
	const limits, work = "--cpus=1 --memory=256m --memory-swap=256m", "churn 154"
	runContainer(t, image, limits, "/auto").do(work)

	without := runContainer(t, image, limits, "/bare")
	if _, err := without.try(work); err == nil {
		t.Fatal("the program finished without the import too")
	}
	// Docker's OOMKilled flag can miss the event, and nothing else here sends SIGKILL.
	if status := without.wait(); status != 137 {
		t.Errorf("without the import it ended with status %d, want 137", status)
	}
}

func testExec(t *testing.T, image string) {
	const flags, command = "--cpus=1 --memory=200m", "/fitprocs exec -- /bare"
	c := runContainer(t, image, flags, command)
	s := c.do("state")
	wantProcs(t, s, 1, anyOwner)
	wantMemory(t, s, 200)
	if s.PID != 1 {
		t.Errorf("the program's PID is %d", s.PID)
	}
	if _, err := c.try("exit 42"); err == nil || c.wait() != 42 {
		t.Errorf("the container ended with %v, want the program's 42", c.cmd.ProcessState)
	}

	c = runContainer(t, image, flags+" --env=GOMAXPROCS=3", command)
	wantProcs(t, c.do("state"), 3, anyOwner)
	docker(t, "kill", "--signal=QUIT", c.name)
	docker(t, "wait", c.name)
	if status := c.wait(); status != 2 || !strings.Contains(c.log(), "probe.Main") {
		t.Errorf("SIGQUIT gave status %d, want 2 and the program's stacks", status)
	}
}

func testExplainPID(t *testing.T, image, tool string) {
	testenv.Root(t)
	c := runContainer(t, image, "--cpus=0.5 --cpuset-cpus=0 --memory=200m --cgroupns=private", "/bare")
	cmd := exec.Command(tool, "explain", "--json", "--pid", c.inspect(t, "Pid"))
	cmd.Env = testenv.CleanEnv()
	out, err := cmd.Output()
	must(t, err)
	var got struct {
		CPU              struct{ Cores float64 }
		Memory           struct{ Bytes int64 }
		CPUs, GOMAXPROCS int
		GOMEMLIMIT       int64
		Warnings         []string
		Live             struct {
			GOMAXPROCS int
			GOMEMLIMIT *int64
		}
	}
	must(t, json.Unmarshal(out, &got))
	if got.Live.GOMAXPROCS != 1 || got.Live.GOMEMLIMIT != nil {
		t.Errorf("the program has a GOMAXPROCS of 1 and no GOMEMLIMIT, but explain says:\n%s", out)
	}
	if got.CPU.Cores != 0.5 || got.Memory.Bytes != 200<<20 || got.CPUs != 1 || got.GOMAXPROCS != 1 || got.GOMEMLIMIT != 180<<20 || len(got.Warnings) > 0 {
		t.Errorf("explain says:\n%s", out)
	}
}
