package apply

import (
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/fitprocs/fitprocs/internal/platform"
)

// Procs returns the calls that reach this program's GOMAXPROCS.
func Procs() Runtime {
	return Runtime{
		Read:  func() int64 { return int64(runtime.GOMAXPROCS(0)) },
		Write: func(n int64) int64 { return int64(runtime.GOMAXPROCS(int(n))) },
		Reset: platform.ResetProcs,
		Wait:  new(collectionProbe).wait,
		Now:   platform.Now,
	}
}

// collectionProbe tells whether a garbage collection is running.
//
// A change of GOMAXPROCS waits for a running collection, and so does a call of
// the program's. Were ours to queue behind the program's, it would replace that
// value the moment after it was set, and nothing would show what it had been.
// So we wait outside the queue, and write between collections.
type collectionProbe struct {
	samples []metrics.Sample
	garbage *[1000]*byte
	unused  runtime.MemStats
	settled uint64 // collections whose queues are known to have emptied
}

const (
	// Collections can follow one another with hardly a gap. After this long, and
	// at least two of them, the write goes ahead just as one has ended. That puts
	// it at the head of the next queue, where it can replace nothing.
	gapWait = 50 * time.Millisecond
	// maxWait is for a runtime that no longer answers as running expects.
	maxWait = time.Minute
)

func (p *collectionProbe) wait() {
	finished := p.awaitGap()
	if finished == p.settled {
		return
	}
	// A collection counts as finished a little before it lets the queue go, and a
	// call of the program's then needs a moment too. Each holds a lock that
	// ReadMemStats waits for. Sleeping, unlike yielding, lets this P take that
	// call over from one whose thread the kernel is not running.
	runtime.ReadMemStats(&p.unused)
	time.Sleep(50 * time.Microsecond)
	runtime.ReadMemStats(&p.unused)
	p.settled = finished
}

// awaitGap returns the number of collections that have finished.
func (p *collectionProbe) awaitGap() uint64 {
	running, first := p.running()
	finished := first
	for began := time.Now(); running; {
		waited, before := time.Since(began), finished
		// Short collections need short pauses, and long ones must not be fed garbage.
		time.Sleep(min(max(waited/8, 250*time.Microsecond), 10*time.Millisecond))
		running, finished = p.running()
		if finished > before && finished >= first+2 && waited > gapWait || waited > maxWait {
			break
		}
	}
	return finished
}

// running also returns the number of collections that have finished.
func (p *collectionProbe) running() (running bool, finished uint64) {
	// Each collection stops the world twice. Now and then one does so a third
	// time, and from then on this test proves nothing.
	finished, pauses, scannable := p.read()
	return pauses != 2*finished && !p.allocationMoves(scannable), finished
}

// allocationMoves reports whether the runtime's count of scannable memory can be
// moved. It is frozen during a collection.
func (p *collectionProbe) allocationMoves(scannable uint64) bool {
	for i := 0; i < 2; i++ {
		p.garbage = new([1000]*byte) // fills a span, so that the next one has it counted
		if _, _, now := p.read(); now != scannable {
			return true
		}
	}
	return false
}

func (p *collectionProbe) read() (finished, pauses, scannable uint64) {
	if p.samples == nil {
		p.samples = []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/pauses:seconds"}, {Name: "/gc/scan/heap:bytes"}}
	}
	metrics.Read(p.samples)
	if p.samples[1].Value.Kind() != metrics.KindFloat64Histogram || p.samples[2].Value.Kind() != metrics.KindUint64 {
		return 0, 0, 0 // a runtime without them counts as never collecting
	}
	for _, n := range p.samples[1].Value.Float64Histogram().Counts {
		pauses += n
	}
	return p.samples[0].Value.Uint64(), pauses, p.samples[2].Value.Uint64()
}
