package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

const asPlugin = "TEST_AS_PLUGIN"

// TestMain can run the plugin in a process of its own, so that its memory is
// not mixed with the fake server's. It reports its own peak, because rusage
// would start from its parent's.
func TestMain(m *testing.M) {
	if os.Getenv(asPlugin) == "" {
		os.Exit(m.Run())
	}
	status := cli.Run(newRoot(), os.Args[1:], os.Stdout, os.Stderr)
	if self, err := procfs.Self(); err == nil {
		if memory, err := self.NewStatus(); err == nil {
			fmt.Fprintln(os.Stderr, "peak", memory.VmHWM)
		}
	}
	os.Exit(status)
}

// BenchmarkDoctor runs `doctor -A -o json`. The time includes the fake server's work.
func BenchmarkDoctor(b *testing.B) {
	for _, nodes := range []int{125, 250, 500, 1000} {
		b.Run(fmt.Sprintf("nodes=%d/pods=%d", nodes, 30*nodes), func(b *testing.B) {
			s := fleet(b, nodes)
			var peak int64
			var cpu time.Duration
			var stdout []byte
			for b.Loop() {
				var stderr strings.Builder
				cmd := exec.Command(os.Args[0], "doctor", "--kubeconfig", s.kubeconfig, "-A", "-o", "json")
				cmd.Env, cmd.Stderr = append(os.Environ(), asPlugin+"=1"), &stderr
				var err error
				var bytes int64
				if stdout, err = cmd.Output(); err == nil {
					_, err = fmt.Sscanf(stderr.String(), "peak %d", &bytes)
				}
				if err != nil {
					b.Fatalf("%v: %s", err, &stderr)
				}
				peak = max(peak, bytes)
				cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}
			checkFleet(b, s, nodes, string(stdout))
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/op")
			b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
		})
	}
}
