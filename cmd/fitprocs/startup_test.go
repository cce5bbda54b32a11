//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

// buildRelease builds the command as scripts/dist does.
func buildRelease(b *testing.B) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), "program")
	build := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", path)
	build.Env = testenv.CleanEnv("CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return path
}

// BenchmarkExec measures the time that fitprocs exec adds to running true. The two runs
// take turns, so that a change in the machine's speed affects them equally.
func BenchmarkExec(b *testing.B) {
	plain, fitprocs := testenv.Tool(b, "true"), buildRelease(b)
	file, err := os.Stat(fitprocs)
	if err != nil {
		b.Fatal(err)
	}
	env := testenv.CleanEnv("FITPROCS_CPU_LIMIT=1", "FITPROCS_MEMORY_LIMIT=256Mi") // so that there are values to set
	milliseconds := func(program string, args ...string) float64 {
		cmd := exec.Command(program, args...)
		cmd.Env = env
		start := time.Now()
		if err := cmd.Run(); err != nil {
			b.Fatal(err)
		}
		return time.Since(start).Seconds() * 1e3
	}
	var added []float64
	for b.Loop() {
		base := milliseconds(plain)
		added = append(added, milliseconds(fitprocs, "exec", "--", plain)-base)
	}
	slices.Sort(added)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(added[b.N/2], "added-p50-ms")
	b.ReportMetric(added[b.N*9/10], "added-p90-ms")
	b.ReportMetric(float64(file.Size())/(1<<20), "MiB")
}
