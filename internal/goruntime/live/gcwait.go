package live

import (
	"runtime"
	"runtime/metrics"
	"time"
)

// GCDetector tells whether a garbage collection is running. The runtime has no call for
// that, so it is inferred from runtime/metrics.
//
// It is needed because a call that changes GOMAXPROCS waits in a queue until any running
// garbage collection ends. If the tuner's call were queued behind one of the program's,
// it would replace the program's value the moment after that was set, and nothing would
// show what the value had been. So the tuner stays out of the queue, and writes only
// between garbage collections.
type GCDetector struct {
	samples []metrics.Sample
	garbage *[1000]*byte
	unused  runtime.MemStats
	settled uint64 // the number of garbage collections after which the queue is known to have emptied
}

const (
	// Garbage collections can follow one another with hardly a gap. After gapWait, and at
	// least two of them, the write goes ahead just as one ends. That puts it first in the
	// next queue, where it cannot replace a queued value.
	gapWait = 50 * time.Millisecond
	// maxWait ends the wait if a future runtime's metrics no longer behave as running
	// expects.
	maxWait = time.Minute
)

// Wait blocks until no garbage collection is running, and any calls that were queued
// behind the last one have finished.
func (p *GCDetector) Wait() {
	finished := p.awaitGap()
	if finished == p.settled {
		return
	}
	// A garbage collection counts as finished slightly before it releases the queue, and a
	// queued call then needs a moment too. Each of them holds a lock that ReadMemStats
	// waits for. Sleeping, unlike runtime.Gosched, lets this P take the queued call over
	// from a P whose thread the kernel is not running.
	runtime.ReadMemStats(&p.unused)
	time.Sleep(50 * time.Microsecond)
	runtime.ReadMemStats(&p.unused)
	p.settled = finished
}

// awaitGap waits for a gap between garbage collections, and returns how many have
// finished.
func (p *GCDetector) awaitGap() uint64 {
	running, first := p.running()
	finished := first
	for began := time.Now(); running; {
		waited, before := time.Since(began), finished
		// Check often at first, to catch the end of a short garbage collection. Then back
		// off, because each check allocates.
		time.Sleep(min(max(waited/8, 250*time.Microsecond), 10*time.Millisecond))
		running, finished = p.running()
		if finished > before && finished >= first+2 && waited > gapWait || waited > maxWait {
			break
		}
	}
	return finished
}

// running reports whether a garbage collection is running, and how many have finished.
func (p *GCDetector) running() (running bool, finished uint64) {
	// Each garbage collection stops the world twice, so exactly twice as many pauses means
	// that none is running. Now and then one stops it a third time, and from then on only
	// the second, slower test can tell.
	finished, pauses, scannable := p.read()
	return pauses != 2*finished && !p.allocationIsCounted(scannable), finished
}

// allocationIsCounted reports whether allocating changes the runtime's count of
// scannable memory, which it does not during a garbage collection.
func (p *GCDetector) allocationIsCounted(scannable uint64) bool {
	for i := 0; i < 2; i++ {
		p.garbage = new([1000]*byte) // fills a span, which is counted when the next one is taken
		if _, _, now := p.read(); now != scannable {
			return true
		}
	}
	return false
}

func (p *GCDetector) read() (finished, pauses, scannable uint64) {
	if p.samples == nil {
		p.samples = []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/pauses:seconds"}, {Name: "/gc/scan/heap:bytes"}}
	}
	metrics.Read(p.samples)
	if p.samples[1].Value.Kind() != metrics.KindFloat64Histogram || p.samples[2].Value.Kind() != metrics.KindUint64 {
		return 0, 0, 0 // without these metrics, assume that none is running
	}
	for _, n := range p.samples[1].Value.Float64Histogram().Counts {
		pauses += n
	}
	return p.samples[0].Value.Uint64(), pauses, p.samples[2].Value.Uint64()
}
