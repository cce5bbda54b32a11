//go:build linux

package load

import (
	"math/rand/v2"
	"net"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func hashServer(b *testing.B) Target {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	addr := l.Addr().String()
	l.Close()
	fitprocs := testenv.Build(b, "github.com/fitprocs/fitprocs/cmd/fitprocs")
	server, err := process.Tool{Args: []string{fitprocs, "workload", "hash", "--addr", addr}}.Start(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(server.Stop)
	target := targetOf(b, "http://"+addr+"/")
	if err := AwaitReady(b.Context(), target, time.Minute); err != nil {
		b.Fatal(err)
	}
	return target
}

// generatorCPU counts this process and the tools that have ended, but not the
// server, which has not.
func generatorCPU(b *testing.B) time.Duration {
	var total int64
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		if err := syscall.Getrusage(who, &usage); err != nil {
			b.Fatal(err)
		}
		total += usage.Utime.Nano() + usage.Stime.Nano()
	}
	return time.Duration(total)
}

// BenchmarkGenerators sets the built-in generator beside wrk and hey on the
// hash workload. An iteration is a shuffled round of 2 s each; use -benchtime 8x.
func BenchmarkGenerators(b *testing.B) {
	job := Job{Targets: []Target{hashServer(b)}, Spec: atFullLoad(8)}
	rps, cpu := map[string][]float64{}, map[string][]float64{}
	for b.Loop() {
		for _, i := range rand.Perm(len(driverNames)) {
			name, before := driverNames[i], generatorCPU(b)
			run := apply(b, driverNamed(b, name, job), 2*time.Second)
			rps[name] = append(rps[name], *run.RPS)
			cpu[name] = append(cpu[name], float64((generatorCPU(b)-before).Microseconds())/float64(*run.Requests))
		}
	}
	b.ReportMetric(0, "ns/op")
	for _, name := range driverNames {
		b.Logf("%s: %.0f requests/s, %.1f µs of CPU a request", name, analysis.Median(rps[name]).Value, analysis.Median(cpu[name]).Value)
	}
	speed, _ := analysis.Ratio(rps["builtin"], rps["wrk"])
	cost, _ := analysis.Ratio(cpu["builtin"], cpu["hey"])
	b.Logf("throughput is %.3f of wrk's (%.3f to %.3f); CPU a request is %.3f of hey's (%.3f to %.3f)",
		speed.Value, speed.Low, speed.High, cost.Value, cost.Low, cost.High)
	if speed.Value < 0.9 || cost.Value > 1 {
		b.Error("the targets are at least 0.9 and at most 1")
	}
}

// BenchmarkGeneratorMemory compares what the generator holds after 1 s and
// after 10 s, at full load and at a fixed rate that falls far behind.
func BenchmarkGeneratorMemory(b *testing.B) {
	target := hashServer(b)
	target.Timeout = time.Second
	for name, job := range map[string]Job{"closed": {Targets: []Target{target}, Spec: atFullLoad(8)}, "overloaded": {Targets: []Target{target}, Spec: atRate(200_000, 8)}} {
		b.Run(name, func(b *testing.B) {
			held := func(d time.Duration) float64 {
				driver := generator(b, job)
				apply(b, driver, d)
				runtime.GC()
				runtime.GC()
				var stats runtime.MemStats
				runtime.ReadMemStats(&stats)
				runtime.KeepAlive(driver)
				return float64(stats.HeapAlloc+stats.StackInuse) / 1024
			}
			var short, long float64
			for b.Loop() {
				short, long = held(time.Second), held(10*time.Second)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(short, "KiB-after-1s")
			b.ReportMetric(long, "KiB-after-10s")
			if long > short+256 {
				b.Error("memory grows with the length of a run")
			}
		})
	}
}
