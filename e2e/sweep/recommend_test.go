//go:build linux

package sweep

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

// The server's best GOMAXPROCS is in the middle, so neither "the smallest" nor
// "the largest" can pass. It has GOMAXPROCS workers, in which each request sleeps
// for 50 ms, and each request then uses 0.5 ms of CPU time for every worker:
//
//	GOMAXPROCS  requests a second  held back by
//	         1  20                 its one worker
//	         4  about 75           its four workers
//	        32  15                 the CPU limit: 0.25 CPU at 16 ms a request
//
// Sleeps and the kernel's limit set these rates, so they hardly depend on the
// speed of the machine or on what else it runs.
func TestSweepRecommendsTheBestValue(t *testing.T) {
	testenv.Slow(t)
	for _, kind := range []string{"cgroup", "docker"} {
		t.Run(kind, func(t *testing.T) {
			requireRunner(t, kind)
			t.Parallel()
			addr := freeAddr(t)
			flags := strings.Fields("--cpus 0.25 --procs 1,4,32 --goal throughput --connections 16 --duration 1500ms --warmup 0s --timeout 1m --runner " + kind)
			j := newJob(t, "sweep", t.TempDir(), append(flags, "--url", addr,
				testenv.Build(t, serverPackage), "-addr", addr, "-wait", "50ms", "-cost-per-proc", "500us")...)
			j.expect(t, 0, "Use GOMAXPROCS=4.")
			saved := j.results(t)
			t.Log(saved.Recommendations[0].Reason)

			// --check exits with 3 only for a candidate that is clearly beaten.
			for candidate, want := range map[string]int{"1": 3, "4": 0, "32": 3} {
				check := &job{Cmd: exec.Command(j.Path, "report", j.out, "--check", candidate)}
				check.Stdout, check.Stderr = &check.output, &check.output
				check.expect(t, want)
			}
			throttled := 0
			for _, run := range saved.Runs {
				if run.Candidate == "32" {
					throttled += run.Throttling.Throttled
				}
			}
			if throttled == 0 {
				t.Errorf("GOMAXPROCS=32 was never throttled, so something other than the CPU limit held it back:\n%s", &j.output)
			}
		})
	}
}

// BenchmarkRecommendationsForHashing checks the advice for a CPU-bound server,
// where the differences show only if the server can have both CPUs at once. It
// therefore needs a quiet machine, and takes about three minutes.
func BenchmarkRecommendationsForHashing(b *testing.B) {
	if runtime.NumCPU() < 2 {
		b.Skip("needs 2 CPUs")
	}
	for _, kind := range []string{"cgroup", "docker"} {
		for _, c := range []struct{ cpus, goal, want string }{{"1", "p99", "1"}, {"1.5", "throughput", "2"}} {
			b.Run(kind+"/"+c.goal, func(b *testing.B) {
				requireRunner(b, kind)
				for b.Loop() {
					j := newJob(b, "sweep", b.TempDir(), strings.Fields("--workload hash --procs 1,2,4 --connections 8 --duration 1500ms --rounds 6 --runner "+kind+" --cpus "+c.cpus+" --goal "+c.goal)...)
					j.expect(b, 0)
					got := j.results(b).Recommendations[0]
					if b.Log(got.Reason); got.Candidate != c.want {
						b.Errorf("recommended %q, want %s:\n%s", got.Candidate, c.want, &j.output)
					}
				}
			})
		}
	}
}
