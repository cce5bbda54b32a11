//go:build linux

package sweep

import (
	"cmp"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

var holdFor = flag.Duration("hold", 10*time.Minute, "how long BenchmarkBlockHolds runs a printed block")

const (
	objectiveMs = 200
	// bisectFor is long enough for the cache to fill and turn over. Longer runs could only
	// raise the least limit that holds.
	bisectFor = 45 * time.Second
)

// sized is a program, with the load that it is sized for. A batch job has none.
type sized struct{ command, load, docker []string }

// BenchmarkBlockHolds runs what size prints in Docker, and bisects for the least memory that
// would have done. Each program takes about 20 minutes.
func BenchmarkBlockHolds(b *testing.B) {
	testenv.Docker(b)
	addr := freeAddr(b)
	server := func(program, rate, path string, own ...string) sized {
		return sized{
			command: append([]string{program, "-addr", addr}, own...),
			load:    []string{"--rate", rate, "--arrivals", "poisson", "--url", addr + path, "--env", "TUNER=unchecked"},
		}
	}
	for name, prepare := range map[string]func(*testing.B) sized{
		"caddy": func(b *testing.B) sized { return server(realServer(b, "caddy"), "100", "/") },
		"etcd": func(b *testing.B) sized {
			s := server(realServer(b, "etcd"), "200", "/v3/kv/range")
			s.load = append(s.load, "--body", `{"key": "L3NlcnZpY2VzLw==", "range_end": "L3NlcnZpY2VzMA=="}`)
			return s
		},
		"cache": func(b *testing.B) sized { return server(testenv.Build(b, memoryPackage), "100", "/", "-cache", "200") },
		"batch": func(b *testing.B) sized {
			return sized{command: []string{testenv.Build(b, memoryPackage), "-cache", "100", "-steps", "10000", "-last", "40"}}
		},
	} {
		b.Run(name, func(b *testing.B) {
			s := prepare(b)
			for b.Loop() {
				s.check(b)
			}
		})
	}
}

// realServer builds one of the benchmark's servers, with a workspace of it and the library.
func realServer(b *testing.B, name string) string {
	dir := b.TempDir()
	root, err := filepath.Abs("../..")
	if err != nil {
		b.Fatal(err)
	}
	programs, work := filepath.Join(root, "cmd/bench/programs"), filepath.Join(dir, "go.work")
	testenv.WriteFile(b, work, fmt.Sprintf("go 1.26.0\n\nuse %q\nuse %q\n", programs, root))
	build := exec.Command("go", "build", "-ldflags=-s -w", "-buildvcs=false", "-o", dir, "./"+name)
	build.Dir, build.Env = programs, testenv.CleanEnv("GOWORK="+work, "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(dir, name)
}

func (s sized) job(b *testing.B, subcommand string, flags ...string) *job {
	return newJob(b, subcommand, b.TempDir(), slices.Concat([]string{"--runner", "docker"}, flags, s.load, s.docker, []string{"--"}, s.command)...)
}

func (s sized) check(b *testing.B) {
	slo := fmt.Sprintf("p99=%dms", objectiveMs)
	if s.load == nil {
		slo = "time=20s"
	}
	j := s.job(b, "size", "--cpus", "0.5", "--procs", "1", "--duration", "5s", "--slo", slo)
	j.expect(b, 0)
	sizing := j.results(b).Sizing
	printed := sizing.Block
	if b.Logf("%+v: %s", printed, sizing.Reason); printed.Memory == 0 {
		b.FailNow()
	}
	if fault := s.try(b, printed, *holdFor); fault != "" {
		b.Errorf("the printed block does not hold: %s", fault)
	}
	// Docker takes no less than 6 MiB. The bisection ends within a twentieth.
	low, high := int64(5), printed.Memory/mib
	for high-low > max(high/20, 1) {
		middle := (low + high) / 2
		fault := s.try(b, block{printed.CPUs, middle * mib, []string{"GOMAXPROCS=1", fmt.Sprintf("GOMEMLIMIT=%dKiB", middle*1024*9/10)}}, bisectFor)
		if b.Logf("%d MiB: %s", middle, cmp.Or(fault, "holds")); fault == "" {
			high = middle
		} else {
			low = middle
		}
	}
	b.ReportMetric(float64(printed.Memory/mib), "printed-MiB")
	b.ReportMetric(float64(high), "least-MiB")
	if printed.Memory > 2*high*mib {
		b.Errorf("%d MiB is over twice the least that holds, %d MiB", printed.Memory/mib, high)
	}
}

// uncached makes the container read its own executable from the disk. Cached pages count
// against whoever read them first, so a new image's are the engine's until the kernel drops them.
func (s sized) uncached(b *testing.B) sized {
	program := s.command[0]
	if out, err := exec.Command("sh", "-ec", `sync "$0"; dd if="$0" iflag=nocache count=0`, program).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	s.docker = []string{"--image", testenv.Image(b, testenv.Tool(b, "true")), "--volume", program + ":/program:ro", "--volume", b.TempDir() + ":/tmp"}
	s.command = append([]string{"/program"}, s.command[1:]...)
	return s
}

// try says why a block does not hold for that long, or returns "".
func (s sized) try(b *testing.B, settings block, length time.Duration) string {
	s = s.uncached(b)
	j := s.job(b, "sweep", "--cpus", fmt.Sprint(settings.CPUs), "--memory", fmt.Sprint(settings.Memory), "--procs", "block:"+strings.Join(settings.Env, ","),
		"--rounds", "1", "--keep-going", "--duration", length.String())
	j.start(b)
	_ = j.Wait()
	runs := j.results(b).Runs
	switch {
	case len(runs) == 0:
		return j.output.String()
	case runs[0].Failure != "":
		return runs[0].Failure
	case runs[0].Errors > runs[0].Requests/1000 || runs[0].P99Ms > objectiveMs:
		return fmt.Sprintf("%d errors, and a p99 of %v ms", runs[0].Errors, runs[0].P99Ms)
	}
	return ""
}
