package mark

import (
	"testing"
	"unsafe"
)

func TestAPublishedRecordDecodes(t *testing.T) {
	want := Record{Flags: Running | SetsGOGC, Narrow: 1, Wide: 4, HeapBudgetKiB: 1 << 20}
	Publish(want)
	memory := unsafe.Slice((*byte)(unsafe.Pointer(&live)), Size)
	if got, ok := Decode(memory); !ok || got != want {
		t.Errorf("got %+v, %v", got, ok)
	}
	if _, ok := Decode(make([]byte, Size)); ok {
		t.Error("bytes without the magic were decoded")
	}
}

func TestExecSet(t *testing.T) {
	for value, want := range map[string]bool{"12": true, "1": false, "2": false, "": false} {
		if ExecSet("GOMAXPROCS=12,GOMEMLIMIT=2", "GOMAXPROCS", value) != want {
			t.Errorf("GOMAXPROCS=%s: want %v", value, want)
		}
	}
}
