package collector

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"
)

// These tests lean on how the runtime behaves, so they must pass on each new Go release.

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came true that %s", what)
		}
	}
}

func TestEachCollectionIsHeardOfAndNotTakenForTheProgramsFinalizer(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	runtime.GC()
	var calls atomic.Int64
	AfterEach(func() { calls.Add(1) })
	defer AfterEach(nil)
	var r HeapReader
	before := r.Read().Finalizers
	for i := int64(1); i <= 10; i++ {
		runtime.GC()
		eventually(t, "the collection was heard of", func() bool { return calls.Load() == i })
	}
	if before < 0 {
		return // this Go release does not count finalizers
	}
	for i := 0; i < 50; i++ {
		runtime.SetFinalizer(new([32]byte), func(*[32]byte) {})
	}
	runtime.GC()
	if ran := r.Read().Finalizers - before; ran < 50 || ran > 51 {
		t.Errorf("%d finalizers of the program's were counted, want 50", ran)
	}
}

func TestTheHeapGoalIsWhatGoWorksOut(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	for _, size := range []int{0, 30 << 20} {
		kept := make([]byte, size)
		runtime.GC()
		for _, gogc := range []int64{100, 731} {
			SetGOGC(gogc)
			h := new(HeapReader).Read()
			if off := h.Goal - h.GoalAt(gogc); max(off, -off) > h.Goal/100 {
				t.Errorf("GOGC=%d: %+v, and GoalAt gives %d", gogc, h, h.GoalAt(gogc))
			}
		}
		runtime.KeepAlive(kept)
	}
}

var garbage []byte

// A turn here is one run of the busy goroutine, which in a real program lasts 10 ms.
func TestReleaseDoesNotWaitATurnForEachSpan(t *testing.T) {
	const spans = 8000
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(1_000_000))
	for i := 0; i < spans; i++ {
		garbage = make([]byte, 8<<10)
	}
	var r HeapReader
	full := r.Read().Mapped
	Release()
	turns := 0
	for ; r.Read().Mapped > full/2 && turns < spans/40; turns++ {
		for began := time.Now(); time.Since(began) < 2*time.Millisecond; {
			garbage[0]++
		}
		runtime.Gosched()
	}
	if turns == spans/40 {
		t.Errorf("after %d turns, %d of %d MiB are still held", turns, r.Read().Mapped>>20, full>>20)
	}
	eventually(t, "the release has ended", func() bool { return releases.Load() == 0 })
}
