package live

import (
	"regexp"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/limits/osinfo"
	"github.com/fitprocs/fitprocs/internal/owner"
)

type node struct{ left, right *node }

func tree(depth int) *node {
	if depth == 0 {
		return &node{}
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

// duringCollection starts a garbage collection, and reports whether the detector saw it
// running.
func duringCollection(p *GCDetector) (done chan struct{}, running bool) {
	done = make(chan struct{})
	go func() {
		defer close(done)
		runtime.GC()
	}()
	for !running {
		select {
		case <-done:
			return done, false
		default:
			runtime.Gosched()
			running, _ = p.running()
		}
	}
	return done, true
}

// The detector depends on details of the runtime's metrics, so this must pass on each
// new Go release.
func TestTheDetectorTellsWhenAGarbageCollectionRuns(t *testing.T) {
	defer runtime.KeepAlive(tree(19))
	var p GCDetector
	seen := false
	for try := 0; try < 100 && !seen; try++ {
		var done chan struct{}
		done, seen = duringCollection(&p)
		<-done
	}
	if !seen {
		t.Error("it never saw a collection")
	}
	counted, running := false, true
	for try := 0; try < 100 && (!counted || running); try++ {
		runtime.GC()
		running, _ = p.running()
		_, _, scannable := p.read()
		counted = p.allocationIsCounted(scannable)
	}
	if running {
		t.Error("it never saw a gap between collections")
	}
	if !counted {
		t.Error("between collections, allocating does not move the count of scannable memory")
	}
}

func TestACallThatWaitsBehindACollectionSurvives(t *testing.T) {
	defer runtime.KeepAlive(tree(20))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	defaults := owner.FixedDefault(4)
	for try := 0; try < 5; try++ {
		runtime.GOMAXPROCS(4)
		var lock sync.Mutex
		s := owner.Setting{Access: owner.Access{Read: Procs, Write: SetProcs, Wait: new(GCDetector).Wait, Now: osinfo.Now}}
		s.Start(owner.Variable{}, defaults)
		collected, _ := duringCollection(new(GCDetector))
		called := make(chan struct{})
		go func() {
			defer close(called)
			runtime.GOMAXPROCS(7)
		}()
		awaitQueued(called)
		lock.Lock()
		s.Apply(owner.Request{Value: 3})
		s.Finish(&lock)
		<-called
		<-collected
		if s.Observe(defaults); runtime.GOMAXPROCS(0) != 7 || s.State() != owner.Program {
			t.Fatalf("the program set 7, and it is %d", runtime.GOMAXPROCS(0))
		}
	}
}

// awaitQueued returns once a call of GOMAXPROCS waits its turn, or has ended.
func awaitQueued(ended <-chan struct{}) {
	waiting := regexp.MustCompile(`\[semacquire[^\n]*\n(?:.+\n)*?runtime\.GOMAXPROCS`)
	for stacks := make([]byte, 1<<20); !waiting.Match(stacks[:runtime.Stack(stacks, true)]); {
		select {
		case <-ended:
			return
		case <-time.After(100 * time.Microsecond):
		}
	}
}
