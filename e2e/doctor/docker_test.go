package doctor_test

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

const containerMemory = 128 << 20

func docker(t *testing.T, args ...string) string {
	t.Helper()
	return strings.TrimSpace(string(output(t, exec.Command("docker", args...))))
}

// runContainer starts a container with containerMemory and, unless args begin
// with another quota, 1 CPU. It returns its ID and its PID on the host.
func runContainer(t *testing.T, args ...string) (string, int) {
	t.Helper()
	if !strings.HasPrefix(args[0], "--cpu") {
		args = append([]string{"--cpus=1"}, args...)
	}
	id := docker(t, append([]string{"run", "--detach", "--network=none", "--memory=" + strconv.Itoa(containerMemory)}, args...)...)
	t.Cleanup(func() { docker(t, "rm", "--force", id) })
	return id, awaitStart(t, id, 1)
}

// awaitStart waits until a container has got ready for the nth time, and returns
// its PID on the host.
func awaitStart(t *testing.T, id string, n int) int {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); strings.Count(docker(t, "logs", id), "ready") < n; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the container did not get ready")
		}
	}
	pid, err := strconv.Atoi(docker(t, "inspect", "--format={{.State.Pid}}", id))
	if err != nil {
		t.Fatal(err)
	}
	return pid
}

func TestContainersSeenFromTheHost(t *testing.T) {
	testenv.Root(t)
	needCPUs(t)
	image := testenv.Image(t, buildApp(t, "-ldflags=-s -w"), fitprocs(t))
	for _, c := range []struct{ name, args, want, severity string }{
		{"no GOMEMLIMIT", "IMAGE /app", "no-memory-limit", "info"},
		{"a right one", "--env=GOMEMLIMIT=115MiB IMAGE /app", "", ""},
		{"the whole limit", "--env=GOMEMLIMIT=128MiB IMAGE /app", "memory-limit-too-high", "warning"},
		{"above it, set in code", "IMAGE /app -memory=1000000000", "memory-limit-too-high", "error"},
		{"exec", "IMAGE /fitprocs exec -- /app", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			id, pid := runContainer(t, strings.Fields(strings.Replace(c.args, "IMAGE", image, 1))...)
			r := inspectNow(t, pid)
			r.want(t, strings.Fields(c.want)...)
			if r.ContainerID != id || r.CPU.Cores != 1 || r.Memory.Bytes != containerMemory || r.GOMEMLIMIT.How != "measured" || r.finding(c.want).Severity != c.severity {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestAutoInAContainerIsHealthy(t *testing.T) {
	testenv.Slow(t)
	testenv.Root(t)
	image := testenv.Image(t, buildApp(t, "-ldflags=-s -w", "-tags=auto"))
	for ratio, setBy := range map[string]string{"0.9": "fitprocs", "off": "go"} {
		_, pid := runContainer(t, "--env=FITPROCS_MEMORY_RATIO="+ratio, image, "/app")
		r := inspectNow(t, pid)
		if r.want(t); r.GOMEMLIMIT.SetBy != setBy {
			t.Errorf("ratio %s: got %+v", ratio, r)
		}
	}
}

// This is what `kubectl debug --target` sets up: one PID namespace, and
// otherwise a container of its own.
func TestFromAContainerThatSharesThePIDNamespace(t *testing.T) {
	needCPUs(t)
	image := testenv.Image(t, buildApp(t, "-ldflags=-s -w"), fitprocs(t))
	for _, cgroupns := range []string{"host", "private"} {
		t.Run("cgroupns="+cgroupns, func(t *testing.T) {
			id, _ := runContainer(t, "--cgroupns="+cgroupns, "--user=4242", image, "/app", "-procs=7")
			listed := rows(t, exec.Command("docker", "run", "--rm", "--network=none", "--pid=container:"+id, "--cgroupns="+cgroupns,
				"--cap-add=SYS_PTRACE", image, "/fitprocs", "doctor", "--json", "--sample=200ms"))
			r := listed[0]
			r.wantProcs(t, 7, "program")
			r.want(t, "procs-above-quota", "no-memory-limit")
			if len(listed) != 1 || r.PID != 1 || r.CPU.Cores != 1 || r.ContainerID != id {
				t.Errorf("got %+v", listed)
			}
		})
	}
}

func TestAContainerByNameAndItsFix(t *testing.T) {
	testenv.Root(t)
	image := testenv.Image(t, buildApp(t, "-ldflags=-s -w"))
	for _, quota := range []string{"--cpus=0.1", "--cpu-quota=10000", "--cpu-quota=5000 --cpu-period=50000"} {
		t.Run(quota, func(t *testing.T) {
			id, initPID := runContainer(t, append(strings.Fields(quota), "--init", image, "/app", "-busy=1", "-procs=1")...)
			name := strings.TrimPrefix(docker(t, "inspect", "--format={{.Name}}", id), "/")
			listed := rows(t, exec.Command(fitprocs(t), "doctor", "--json", name))
			r := listed[0]
			fix := r.finding("throttled").Fix
			if len(listed) != 1 || r.PID == initPID || r.Program != "app" || !strings.HasPrefix(fix, "docker update ") {
				t.Fatalf("got %+v", listed)
			}
			output(t, exec.Command("sh", "-c", fix))
			if cores := inspectNow(t, r.PID).CPU.Cores; cores != 0.2 {
				t.Errorf("after %q the quota is %v", fix, cores)
			}
		})
	}
}

func TestTheFixForAFullContainer(t *testing.T) {
	testenv.Root(t)
	id, pid := runContainer(t, "--memory-swap=-1", "--env=GOMEMLIMIT=100MiB", testenv.Image(t, buildApp(t, "-ldflags=-s -w")), "/app", "-keep=112")
	fix := inspectNow(t, pid).finding("memory-limit-too-low").Fix
	if !strings.HasPrefix(fix, "docker update --memory ") {
		t.Fatalf("the fix is %q", fix)
	}
	output(t, exec.Command("sh", "-c", fix))
	if limit := inspectNow(t, pid).Memory.Bytes; limit <= containerMemory {
		t.Errorf("after %q the limit is %d", fix, limit)
	}
	if swap := docker(t, "inspect", "--format={{.HostConfig.MemorySwap}}", id); swap != "-1" {
		t.Errorf("after %q the limit with swap is %s", fix, swap)
	}
}

func TestTheFixForAResizeAfterExec(t *testing.T) {
	testenv.Root(t)
	id, pid := runContainer(t, testenv.Image(t, buildApp(t, "-ldflags=-s -w"), fitprocs(t)), "/fitprocs", "exec", "--", "/app")
	docker(t, "update", "--memory=64m", "--memory-swap=64m", id)
	fix := inspectNow(t, pid).finding("memory-limit-too-high").Fix
	if !strings.HasPrefix(fix, "docker restart ") {
		t.Fatalf("the fix is %q", fix)
	}
	output(t, exec.Command("sh", "-c", fix))
	inspectNow(t, awaitStart(t, id, 2)).want(t)
}
