package fitprocs

import (
	"crypto/sha256"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/fitprocs/fitprocs/internal/goruntime/collector"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

// BenchmarkAdaptiveOverhead runs at full load under a real CPU limit, and reports the
// CPU time spent in the tuner, in percent of a core. Run it with -benchtime=1x.
func BenchmarkAdaptiveOverhead(b *testing.B) {
	const childVariable, length = "TEST_IN_CGROUP", 10 * time.Second
	if os.Getenv(childVariable) != "" {
		os.Stderr.WriteString(strconv.FormatInt(int64(timeInTuner(length)), 10))
		return
	}
	for _, quota := range []float64{1, 1.5} {
		b.Run(strconv.FormatFloat(quota, 'f', -1, 64), func(b *testing.B) {
			self, err := os.Executable()
			if err != nil {
				b.Fatal(err)
			}
			cmd := testenv.NewCgroup(b, quota).Command(self, "-test.run=^$", "-test.bench=AdaptiveOverhead", "-test.benchtime=1x")
			cmd.Env = append(cmd.Env, childVariable+"=1")
			b.ReportMetric(100*float64(stderrNumber(b, cmd))/float64(length), "%core")
			b.ReportMetric(0, "ns/op")
		})
	}
}

func stderrNumber(b *testing.B, cmd *exec.Cmd) int64 {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	err := cmd.Run()
	n, parseErr := strconv.ParseInt(stderr.String(), 10, 64)
	if err != nil || parseErr != nil {
		b.Fatalf("%v: %s", err, &stderr)
	}
	return n
}

func threadTime() int64 {
	const threadClock = 3 // CLOCK_THREAD_CPUTIME_ID
	var now syscall.Timespec
	_, _, _ = syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, threadClock, uintptr(unsafe.Pointer(&now)), 0)
	return now.Nano()
}

func timeInTuner(length time.Duration) time.Duration {
	var spent atomic.Int64
	sys := liveSystem() // this process does nothing else
	timed := func(tick func()) func() {
		return func() {
			// Wall time would count the wait for a collection, in which the program runs on.
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			began := threadTime()
			tick()
			spent.Add(threadTime() - began)
		}
	}
	sys.afterFunc = func(d time.Duration, tick func()) *time.Timer { return time.AfterFunc(d, timed(tick)) }
	sys.afterEachGC = func(tick func()) {
		if tick != nil {
			tick = timed(tick)
		}
		collector.AfterEach(tick)
	}
	sys.Defaults.HeapBudget.Default = true
	tuner, _ := start(Config{Mode: ModeAdaptive, MemoryLimit: 512 << 20}, sys)
	defer tuner.Stop()
	for i := 0; i < 8; i++ {
		go func() {
			for ; ; runtime.Gosched() {
				sha256.Sum256(make([]byte, 1<<20)) // makes garbage, so that the heap budget has work to do too
			}
		}()
	}
	time.Sleep(time.Second)
	spent.Store(0)
	time.Sleep(length)
	return time.Duration(spent.Load())
}
