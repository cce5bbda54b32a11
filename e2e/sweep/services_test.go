//go:build linux

package sweep

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestAnEntryScriptThatOverridesTheCandidate(t *testing.T) {
	t.Parallel()
	addr := freeAddr(t)
	j := newJob(t, "sweep", t.TempDir(), "--procs", "1,2", "--duration", "100ms", "--url", addr,
		"sh", "-c", `export GOMAXPROCS=8; "$0" -addr "$1" & wait`, testenv.Build(t, serverPackage), addr)
	j.expect(t, 1, "did not take effect", "ran with 8")
	if runs := j.results(t).Runs; len(runs) > 0 {
		t.Errorf("saved %+v", runs)
	}
}

func TestAServerOutsideTheLimitIsRefused(t *testing.T) {
	requireRunner(t, "cgroup")
	image, name, addr := testenv.Image(t, testenv.Build(t, serverPackage)), "fitprocs-test-"+rand.Text(), freeAddr(t)
	t.Cleanup(func() { _ = exec.Command("docker", "rm", "--force", name).Run() })
	command := fmt.Sprintf("docker run --rm --name %s --network host %s /server -addr %s", name, image, addr)
	flags := []string{"--cpus", "0.5", "--runner", "cgroup", "--procs", "1", "--duration", "100ms", "--url", addr}
	newJob(t, "sweep", t.TempDir(), append(flags, strings.Fields(command)...)...).expect(t, 1, "runs outside", "--image")
	newJob(t, "sweep", t.TempDir(), append(flags, "sh", "-c", command+"; true")...).expect(t, 1, "runs outside", "listens on port")
}

func TestALoadThatMissesTheProgramIsRefused(t *testing.T) {
	requireRunner(t, "cgroup")
	other, addr := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})), freeAddr(t)
	defer other.Close()
	newJob(t, "sweep", t.TempDir(), "--cpus", "0.5", "--procs", "1", "--rounds", "1", "--duration", "500ms", "--url", other.URL, "--ready-url", addr,
		testenv.Build(t, serverPackage), "-addr", addr).expect(t, 1, "something else answers the load")
}

func TestAnImageWithAVolumeANetworkAndAnEnvFile(t *testing.T) {
	testenv.Root(t) // to read the container's process
	image, network, dir := testenv.Image(t, testenv.Build(t, serverPackage)), "fitprocs-test-"+rand.Text(), t.TempDir()
	if out, err := exec.Command("docker", "network", "create", "--internal", network).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Cleanup(func() { _ = exec.Command("docker", "network", "rm", network).Run() })
	testenv.WriteFile(t, filepath.Join(dir, "config", "settings"), "")
	testenv.WriteFile(t, filepath.Join(dir, "env"), "FAULT=some\r\nDATABASE=hunter2\r\n")
	j := newJob(t, "sweep", "out", "--image", image, "--entrypoint", "/server", "--volume", "./config:/config:ro", "--network", network, "--env-file", "env",
		"--cpus", "0.5", "--procs", "3", "--rounds", "1", "--duration", "400ms", "--rate", "100", "--url", "http://:8080/", "--", "-addr", ":8080", "-needs", "/config/settings")
	j.Dir, j.out = dir, filepath.Join(dir, "out")
	j.expect(t, 0, "(docker)")
	if runs := j.results(t).Runs; len(runs) != 1 || runs[0].Requests != 40 || runs[0].Errors != 10 || runs[0].Live.GOMAXPROCS != 3 {
		t.Errorf("runs: %+v", runs)
	}
	if out, err := exec.Command("grep", "-r", "hunter2", j.out).Output(); err == nil {
		t.Errorf("a value from the file was saved: %s", out)
	}
}

func recipe(t *testing.T, name string) string {
	t.Helper()
	testenv.Tool(t, "jq")
	testenv.Tool(t, name)
	path, err := filepath.Abs("../../examples/loads")
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("cd '%s' && sh %s.sh", path, name)
}

// Each request costs 2 ms of CPU time. The load command sleeps before it starts,
// which must not lower the CPU time that is reported for a request.
func TestVegeta(t *testing.T) {
	addr := freeAddr(t)
	j := newJob(t, "sweep", t.TempDir(), "--procs", "1", "--rounds", "1", "--duration", "1s", "--rate", "100", "--url", addr, "--env", "FAULT=some",
		"--load-cmd", "sleep 2; "+recipe(t, "vegeta"), testenv.Build(t, serverPackage), "-addr", addr, "-cost", "2ms")
	j.expect(t, 0, "Requests failed", "500")
	run := j.results(t).Runs[0]
	if each := 1000 * run.CPUCores * run.ElapsedS / float64(run.Requests); run.Requests == 0 || run.Errors < run.Requests/4 || run.Errors > run.Requests/4+1 || each < 1.5 {
		t.Errorf("%+v: each request took %v ms of CPU", run, each)
	}
}

func TestGhz(t *testing.T) {
	etcd, addr := testenv.Tool(t, "etcd"), freeAddr(t)
	sweepOf := func(service string) *job {
		load := fmt.Sprintf(`%s --insecure --proto health.proto --call grpc.health.v1.Health/Check --data '{"service": "%s"}' %s`, recipe(t, "ghz"), service, addr)
		j := newJob(t, "sweep", t.TempDir(), "--procs", "1", "--rounds", "1", "--duration", "1s", "--rate", "100", "-c", "4", "--ready-url", "http://"+addr+"/health", "--load-cmd", load,
			etcd, "--listen-client-urls", "http://"+addr, "--advertise-client-urls", "http://"+addr, "--listen-peer-urls", "http://"+freeAddr(t))
		j.Dir = t.TempDir()
		return j
	}
	j := sweepOf("")
	j.expect(t, 0)
	if run := j.results(t).Runs[0]; run.Requests == 0 || run.Errors != 0 || run.Live.GOMAXPROCS != 1 {
		t.Errorf("%+v", run)
	}
	sweepOf("no such service").expect(t, 1, "requests failed", "NotFound")
}

func sizing(t testing.TB, rate int, flags string) *job {
	requireRunner(t, "cgroup")
	addr := freeAddr(t)
	args := strings.Fields(fmt.Sprint(flags, " --memory-wait 0 --rate ", rate, " --url ", addr))
	return newJob(t, "size", t.TempDir(), append(args, testenv.Build(t, serverPackage), "-addr", addr, "-cost", "5ms")...)
}

// At 30 requests a second the handler needs 0.15 CPU. The objective is so lax that
// the CPU limit decides, and not the speed of the machine.
func TestSizeUnderRealLimits(t *testing.T) {
	j := sizing(t, 30, "--cpus 0.05,0.3 --procs 1 --slo p99=3s --rounds 4 --duration 1s --warmup 0s --check")
	j.expect(t, 0, "Use a CPU limit of 0.3, with GOMAXPROCS=1", "A CPU limit of 0.05 does not hold", "limits: {cpu: 300m}", "--cpus 0.3 --env", "of memory at its peak")
	if _, err := os.Stat(filepath.Join(j.out, "charts", "sizing.svg")); err != nil || j.results(t).Sizing.CPUs != 0.3 {
		t.Errorf("%+v, %v", j.results(t).Sizing, err)
	}
	sizing(t, 30, "--cpus 0.05 --procs 1 --slo p99=500ms --duration 1s --warmup 0s --timeout 1s --check").expect(t, 3, "No CPU limit keeps p99 within 500 ms")
}

// BenchmarkSize checks the answers for a handler whose cost is known. It needs a
// quiet machine, and takes about three minutes.
func BenchmarkSize(b *testing.B) {
	for _, c := range []struct {
		rate int
		want float64
	}{{70, 0.5}, {140, 1}, {600, 0}} {
		b.Run(fmt.Sprint(c.rate), func(b *testing.B) {
			for b.Loop() {
				j := sizing(b, c.rate, "--cpus 0.25,0.5,1,1.5 --slo p99=100ms --duration 3s")
				j.expect(b, 0)
				got := j.results(b)
				if b.Log(len(got.Runs), "runs.", got.Sizing.Reason); got.Sizing.CPUs != c.want {
					b.Errorf("want %v:\n%s", c.want, &j.output)
				}
			}
		})
	}
}
