package inspect_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

const benchBinaries = 20

// copies returns separate files, each of which a scan must analyse.
func (t *fakeHost) copies() []string {
	data, err := os.ReadFile(t.program)
	t.must(err)
	paths := make([]string, benchBinaries)
	for i := range paths {
		paths[i] = fmt.Sprint(t.root, "/program", i)
		t.must(os.WriteFile(paths[i], append(data, make([]byte, i)...), 0o755))
	}
	return paths
}

// benchScans times whole scans from a cold cache, less the sample's sleep. The
// peak is the benchmark process's own, so it only ever rises.
func benchScans(b *testing.B, root string, pids []int, want int) {
	b.ReportAllocs()
	for b.Loop() {
		s := inspect.Sampling(func() {})
		s.PIDs = pids
		s.SetRoot(root)
		result, err := s.Scan(b.Context())
		if err != nil || len(result.Snapshots) != want {
			b.Fatalf("the scan is incomplete: %v", err)
		}
		for _, p := range doctor.Diagnose(result).Processes {
			if !p.Assessed() || p.GOMAXPROCS.How != doctor.Measured || p.Throttling() == nil {
				b.Fatalf("not measured: %+v", p)
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*want), "µs/process")
	self, _ := procfs.Self()
	if status, err := self.NewStatus(); err == nil {
		b.ReportMetric(float64(status.VmHWM)/(1<<20), "peak-MiB")
	}
}

// BenchmarkScanLive starts 500 real processes under a real quota.
func BenchmarkScanLive(b *testing.B) {
	programs, group := newFakeHost(b).copies(), testenv.NewCgroup(b, 1)
	pids := make([]int, 500)
	for i := range pids {
		cmd := exec.Command(programs[i%benchBinaries])
		input, _ := cmd.StdinPipe()
		output, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() {
			input.Close()
			_ = cmd.Wait()
		})
		if _, err := output.Read(make([]byte, 1)); err != nil {
			b.Fatal(err)
		}
		pids[i] = cmd.Process.Pid
		group.Add(b, pids[i])
	}
	benchScans(b, "", pids, len(pids))
}

// BenchmarkScanTree gives each process of a simulated host a pod of its own.
func BenchmarkScanTree(b *testing.B) {
	for _, n := range []int{500, 5000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			host := newFakeHost(b)
			programs := host.copies()
			for pid := 1; pid <= n; pid++ {
				host.add(pid, programs[pid%benchBinaries], podGroup(pid))
			}
			benchScans(b, host.root, nil, n)
		})
	}
}
