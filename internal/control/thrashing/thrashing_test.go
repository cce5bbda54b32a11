package thrashing

import (
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/control/controltest"
	"github.com/fitprocs/fitprocs/internal/goruntime"
)

func TestMostCollectionsMustEndWithAFullHeap(t *testing.T) {
	const mib = controltest.MiB
	for fullInTen, want := range map[int]bool{0: false, 3: false, 8: true} {
		c, s, warned := new(Controller), controltest.NewSample(100*mib), false
		for i := 1; i < 1000; i++ {
			s.Heap = goruntime.Heap{Live: 50 * mib, Goal: 82 * mib, Mapped: 88 * mib}
			if i%10 >= 10-fullInTen {
				s.Heap.Live = s.Heap.Goal
			}
			w, _ := controltest.Step(c, s, 10*time.Millisecond)
			warned = warned || w.Thrashing && w.Warnings[0] != ""
		}
		if warned != want {
			t.Errorf("with %d of 10 full, warned: %v", fullInTen, warned)
		}
	}
}
