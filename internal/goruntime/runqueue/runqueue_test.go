package runqueue

import (
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// overtakes puts some goroutines in the global queue of one P, which two others keep busy
// by starting their successors. It returns how many of those ran before the last waiter did.
func overtakes(help func()) int64 {
	const waiters = 8
	var left, requests atomic.Int64
	var queued, done sync.WaitGroup
	var request func()
	request = func() {
		defer done.Done()
		if left.Load() > 0 {
			requests.Add(1)
			done.Add(1)
			go request()
			go func() {}() // pushes the other to the back of the local queue
		}
	}
	left.Store(waiters)
	queued.Add(waiters)
	done.Add(waiters + 2)
	for i := 0; i < waiters; i++ {
		go func() {
			defer done.Done()
			queued.Done()
			runtime.Gosched()
			left.Add(-1)
		}()
	}
	queued.Wait()
	go request()
	go request()
	help()
	done.Wait()
	return requests.Load()
}

// This counts turns, not time. The median leaves out trials that the runtime preempted.
func TestGoroutinesInTheGlobalQueueAreNotOvertakenForLong(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	median := func(help func()) int64 {
		trials := make([]int64, 15)
		for i := range trials {
			trials[i] = overtakes(help)
			for isServing.Load() {
				runtime.Gosched()
			}
		}
		slices.Sort(trials)
		return trials[len(trials)/2]
	}
	without, with := median(func() {}), median(ServeGlobal)
	t.Logf("%d requests went first, and %d with help", without, with)
	if with > without/4 {
		t.Error("that is not a quarter")
	}
}

func BenchmarkServe(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	b.ReportAllocs()
	for i := 0; i < b.N; i++ {
		serve()
	}
}
