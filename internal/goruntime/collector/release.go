package collector

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/fitprocs/fitprocs/internal/guard"
)

// sweepPatience is how often to check whether a release is stuck in its sweep.
const sweepPatience = 5 * time.Millisecond

// releases counts the calls of Release that have not been served.
var releases atomic.Int64

// Release collects the garbage and returns the free memory to the kernel, in the
// background. Left to itself, the runtime would take minutes.
func Release() {
	if releases.Add(1) > 1 {
		return
	}
	go func() {
		for left := releases.Load(); left > 0; left = releases.Add(-left) {
			_ = guard.Run(release) // without it, the memory only goes back later
		}
	}()
}

// release hurries FreeOSMemory along. That yields to every other goroutine after each
// span that it sweeps, and so takes seconds while all Ps are busy. Starting a further
// collection finishes the sweep in one go.
func release() {
	before := forcedCycles()
	done := make(chan struct{})
	go func() {
		defer close(done)
		debug.FreeOSMemory()
	}()
	check := time.NewTicker(sweepPatience)
	defer check.Stop()
	for hurried := false; ; {
		isSweeping := forcedCycles() > before
		select {
		case <-done:
			return
		case <-check.C:
		}
		if isSweeping && !hurried {
			hurried = true
			go runtime.GC() // its own sweep is as slow, and nothing needs to wait for it
		}
	}
}

func forcedCycles() uint64 {
	sample := []metrics.Sample{{Name: "/gc/cycles/forced:gc-cycles"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
