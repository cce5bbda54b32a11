//go:build linux

package unprivileged

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

const (
	shortDemo  = "demo --rounds 1 --duration 800ms" // any shorter, and chance may send no burst
	shortSweep = "sweep --workload hash --procs 1 --rounds 1 --duration 100ms"
	workload   = "workload hash --addr 127.0.0.1:0"
)

func TestCommandsThatNeedNothing(t *testing.T) {
	u := newUser(t)
	u.expect(t, "version", 0, "fitprocs")
	u.expect(t, "completion bash", 0, "complete")
	u.expect(t, "explain", 0, "GOMAXPROCS")
	u.expect(t, "env", 0)
	u.expect(t, "exec -- echo hello", 0, "hello")
}

func TestInspectingProcesses(t *testing.T) {
	u := newUser(t)
	own, roots := u.start(t, workload, "listening"), user{}.start(t, workload, "listening")
	u.expect(t, "doctor --sample 0 "+own, 0, "Go processes: 1")
	u.expect(t, "doctor --sample 0 "+roots, 0, "run as root")
	u.expect(t, "doctor --sample 0 --check "+roots, 1, "could not be checked", "run as root")
	u.expect(t, "explain --pid "+roots, 0, "as root")
	u.start(t, "serve --listen 127.0.0.1:0 --sample 0 "+own+" "+roots, "warning: PID "+roots+" could not be checked")
}

func TestWithoutDocker(t *testing.T) {
	u := newUser(t)
	out := u.expect(t, shortDemo, 0, "can be set, so", "Run the demo again with --rounds 6")
	if strings.Contains(out, "--resume") {
		t.Errorf("the demo advises a flag that it lacks:\n%s", out)
	}
	u.expect(t, "report fitprocs-demo", 0, "report.html")
	u.expect(t, "report", 2, "name the --out directory")
	u.expect(t, shortSweep+" --cpus 0.5", 1, "run as root, join the docker group")
}

func TestDockerRefusesTheUser(t *testing.T) {
	testenv.Docker(t)
	newUser(t).expect(t, "sweep --image fitprocs-test:absent", 1, "root or in the docker group")
}

func TestResuming(t *testing.T) {
	u := newUser(t)
	const resume = shortSweep + " --resume --out results"
	u.expect(t, resume, 0, "results holds no runs to resume")
	if err := os.Chmod(filepath.Join(u.home, "results"), 0o555); err != nil {
		t.Fatal(err)
	}
	if out := u.expect(t, resume, 1); strings.Count(out, "permission denied") != 1 || strings.Contains(out, "no runs") {
		t.Errorf("want one refusal to write:\n%s", out)
	}
}

func TestInTheDockerGroup(t *testing.T) {
	u := newUser(t, dockerGroup(t))
	u.expect(t, shortDemo, 0, "(docker)", "against automaxprocs")
	u.expect(t, shortSweep+" --cpus 0.5 --runner cgroup", 1, "leave out --runner")
}
