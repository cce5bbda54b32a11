package collector

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// sentinel is garbage whose finalizer tells that a collection has ended.
//
// A finalizer starts only when its object is swept, which in a busy program can be most
// of a cycle later. But the runtime sweeps large objects with pointers first, and before
// it takes more pages it sweeps those that hold nothing live. So the sentinel is large
// enough to have pages of its own.
type sentinel struct {
	_ *byte
	_ [32 << 10]byte
}

var watch struct {
	sync.Mutex
	notify  func()
	isArmed bool
	runs    atomic.Int64
}

// AfterEach calls notify on a new goroutine after each collection, in place of any
// earlier function. nil ends that. No goroutine waits in between.
func AfterEach(notify func()) {
	watch.Lock()
	defer watch.Unlock()
	watch.notify = notify
	if notify != nil && !watch.isArmed {
		watch.isArmed = true
		runtime.SetFinalizer(new(sentinel), collected)
	}
}

func collected(s *sentinel) {
	watch.runs.Add(1)
	watch.Lock()
	defer watch.Unlock()
	watch.isArmed = watch.notify != nil
	if watch.isArmed {
		runtime.SetFinalizer(s, collected)
		go watch.notify() // the program's finalizers share this goroutine, and must not wait
	}
}
