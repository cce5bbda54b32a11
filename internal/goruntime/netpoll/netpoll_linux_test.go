package netpoll

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/goruntime"
)

// These tests decide the releases in [goruntime.Toolchain.NeedsNetworkPolling]. They count
// turns and bytes, not time. The runtime's monitor also reads the network now and then, so
// each takes the median of a few trials.

func onOneP(t *testing.T) {
	if toolchain, _ := goruntime.ParseToolchain(runtime.Version()); !toolchain.NeedsNetworkPolling() {
		t.Skipf("fitprocs does not poll on %s; to find out whether it should, add that release to NeedsNetworkPolling", runtime.Version())
	}
	procs, gogc := runtime.GOMAXPROCS(1), debug.SetGCPercent(-1)
	t.Cleanup(func() {
		runtime.GOMAXPROCS(procs)
		debug.SetGCPercent(gogc)
	})
}

func median(trial func() float64) float64 {
	results := make([]float64, 9)
	for i := range results {
		results[i] = trial()
	}
	slices.Sort(results)
	return results[len(results)/2]
}

// serve calls handle for each call of send, once the network has been read.
func serve(t *testing.T, handle func()) (send func()) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	client, server := os.NewFile(uintptr(fds[0]), "client"), os.NewFile(uintptr(fds[1]), "server")
	raw, err := server.SyscallConn()
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		// It waits for the network after each request, even if the next has come already.
		_ = raw.Read(func(fd uintptr) bool {
			if n, _ := syscall.Read(int(fd), make([]byte, 1)); n == 1 {
				handle()
			}
			return false
		})
	}()
	t.Cleanup(func() {
		server.Close()
		<-done
		client.Close()
	})
	time.Sleep(time.Millisecond) // until it waits
	return func() { _, _ = syscall.Write(fds[0], []byte{0}) }
}

func TestOnlyAPollGetsPastAGoroutineThatKeepsYielding(t *testing.T) {
	onOneP(t)
	var answered atomic.Bool
	send := serve(t, func() { answered.Store(true) })
	turnsUntilAnswer := func(afterSend func()) float64 {
		return median(func() (turns float64) {
			time.Sleep(time.Millisecond)
			answered.Store(false)
			send()
			for afterSend(); !answered.Load(); turns++ {
				runtime.Gosched()
			}
			return turns
		})
	}
	if without, with := turnsUntilAnswer(func() {}), turnsUntilAnswer(poll); without < 100 || with > 2 {
		t.Errorf("the answer came after %v turns, and after %v with a poll", without, with)
	}
}

func read(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

const garbageBytes = 128 << 20

var garbage *[64]*byte

// collect returns at the start of a long sweep. Unlike runtime.GC, it takes no part in it.
func collect() {
	runtime.GC()
	for i := 0; i < garbageBytes/512; i++ {
		garbage = new([64]*byte)
	}
	cycles := read("/gc/cycles/total:gc-cycles")
	limit := debug.SetMemoryLimit(garbageBytes / 2)
	garbage = &make([][64]*byte, 1<<10)[0] // a large allocation sees the limit, and collects
	debug.SetMemoryLimit(limit)
	for read("/gc/cycles/total:gc-cycles") == cycles {
		runtime.Gosched()
	}
}

func TestARequestIsAnsweredEarlyInASweep(t *testing.T) {
	onOneP(t)
	freedAtAnswer := make(chan uint64)
	send := serve(t, func() { freedAtAnswer <- read("/gc/heap/frees:bytes") })
	sweptMiB := func(atSweep func()) float64 {
		return median(func() float64 {
			collect()
			atSweep()
			before := read("/gc/heap/frees:bytes")
			send()
			return float64(<-freedAtAnswer-before) / (1 << 20)
		})
	}
	without, with := sweptMiB(func() {}), sweptMiB(DuringSweep)
	t.Logf("a request waited while %.1f MiB were swept, and %.1f with polling", without, with)
	if with > without/2 {
		t.Error("polling does not halve that")
	}
}

func TestTheGlobalQueueKeepsItsTurnAtFullLoad(t *testing.T) {
	onOneP(t)
	const clients, work = 4, 2 * quickTurn
	var requests atomic.Int64
	var isOver atomic.Bool
	sends := make([]func(), clients)
	for i := range sends {
		i := i
		sends[i] = serve(t, func() {
			for began := time.Now(); time.Since(began) < work; {
				continue
			}
			if requests.Add(1); !isOver.Load() {
				sends[i]()
			}
		})
	}
	longestWait := median(func() float64 {
		collect()
		isOver.Store(false)
		polled, end := Polls(), requests.Load()+200
		DuringSweep()
		for _, send := range sends {
			send()
		}
		var longest int64
		for before := requests.Load(); before < end; before = requests.Load() {
			runtime.Gosched()
			longest = max(longest, requests.Load()-before)
		}
		isOver.Store(true)
		time.Sleep(10 * clients * work)
		if Polls() == polled {
			return math.Inf(1)
		}
		return float64(longest)
	})
	if longestWait > 3*clients {
		t.Errorf("a goroutine that yielded waited for %v requests, from %d clients", longestWait, clients)
	}
}

func TestItEndsByItself(t *testing.T) {
	onOneP(t)
	collect()
	followSweep() // this would hang

	runtime.GOMAXPROCS(2)
	collect()
	before := Polls()
	if followSweep(); Polls() != before {
		t.Error("it stopped the world with two Ps")
	}
}

func BenchmarkPoll(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	b.ReportAllocs()
	for i := 0; i < b.N; i++ {
		poll()
	}
}
