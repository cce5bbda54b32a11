// Package runqueue gets goroutines out of the scheduler's global queue.
//
// When GOMAXPROCS falls, the goroutines of the Ps that go are put in that queue. A P that
// has work of its own takes one from there only once in 61 turns. In a busy server that
// can be tens of milliseconds for each, while newer requests overtake them.
package runqueue

import (
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	turnsPerVisit = 61
	// maxVisits bounds the cost in a program whose global queue is always long.
	maxVisits = 64
)

var (
	isServing atomic.Bool
	turns     sync.WaitGroup
)

// ServeGlobal gives the goroutines that are now in the global queue their turn soon. It
// works in the background.
func ServeGlobal() {
	if isServing.CompareAndSwap(false, true) {
		go serve()
	}
}

// serve spends the turns between visits on goroutines that do nothing.
func serve() {
	defer isServing.Store(false)
	var isServed atomic.Bool
	go func() {
		runtime.Gosched() // to the back of the global queue
		isServed.Store(true)
	}()
	for visits := 0; visits < maxVisits && !isServed.Load(); visits++ {
		turns.Add(turnsPerVisit)
		for i := 0; i < turnsPerVisit; i++ {
			go takeTurn()
		}
		turns.Wait()
	}
}

// takeTurn has no closure to allocate, since adaptive mode counts allocations as work.
func takeTurn() { turns.Done() }
