// Package netpoll makes the scheduler read the network while the heap is swept.
//
// A P reads the network only when no goroutine is waiting to run. The sweeper, which
// frees the garbage after a collection, is always waiting to run until it has finished. So
// with one P, only the runtime's monitor reads the network meanwhile, every 10 ms.
package netpoll

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/fitprocs/fitprocs/internal/guard"
)

const (
	// step is how long the sweeper runs between polls. A request that crosses the network
	// several times, as in a proxy, waits that long at each.
	step = 50 * time.Microsecond
	// The sweeper yields after every batchBytes of the heap, which takes it well under
	// quickTurn. If a yield of ours comes back in that time, no other work was waiting.
	batchBytes, quickTurn = 80 << 10, 100 * time.Microsecond
)

var polls atomic.Uint64

// Polls returns how often this package has had the network read.
func Polls() uint64 { return polls.Load() }

// DuringSweep keeps the network read, in the background, until the present sweep ends or
// GOMAXPROCS is above 1. Call it once after a collection.
func DuringSweep() {
	go func() {
		_ = guard.Run(followSweep) // without it, requests only wait as they would have
	}()
}

// followSweep takes turns with the sweeper, and does what the scheduler would do without
// the two of them: it reads the network when nothing else is waiting to run.
//
// It must not read sooner. What a poll wakes runs before the global queue, so at full load
// that queue would be left with one turn in 61.
func followSweep() {
	samples := []metrics.Sample{{Name: "/gc/heap/frees:bytes"}, {Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	freed, cycles := samples[0].Value.Uint64(), samples[1].Value.Uint64()
	// The sweep has ended when it has freed nothing for more turns than the live heap takes.
	patience := samples[2].Value.Uint64() / batchBytes
	var polledAt time.Time
	for fruitless := uint64(0); ; fruitless++ {
		began := time.Now()
		runtime.Gosched()
		now := time.Now()
		if now.Sub(polledAt) < step {
			continue
		}
		metrics.Read(samples)
		if samples[0].Value.Uint64() != freed {
			freed, fruitless = samples[0].Value.Uint64(), 0
		}
		if fruitless > patience || samples[1].Value.Uint64() != cycles || runtime.GOMAXPROCS(0) != 1 {
			return
		}
		if now.Sub(began) < quickTurn {
			poll()
			polledAt = now
		}
	}
}

// poll reads the network by restarting the world, since Go has no call for it. A profile
// with room for one goroutine stops the world, finds that more are running, and gives up.
// With one P that takes a few microseconds.
func poll() {
	var room [1]runtime.StackRecord
	runtime.GoroutineProfile(room[:])
	polls.Add(1)
}
