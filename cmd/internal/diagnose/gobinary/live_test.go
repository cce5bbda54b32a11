package gobinary

import (
	"bytes"
	"testing"

	"github.com/fitprocs/fitprocs/internal/mark"
)

func TestReadLiveReadsTheMark(t *testing.T) {
	const memory = "....\x08\x00\x00\x00" + mark.Magic + "\x83\x00\x00\x00\x01\x00\x00\x00\x08\x00\x00\x00\x00\x04\x00\x00"
	b := &Binary{vars: variables{gomaxprocs: 4, mark: 8}}
	want := mark.Record{Flags: mark.Running | mark.SetsProcs | mark.SetsGOGC, Narrow: 1, Wide: 8, HeapBudgetKiB: 1024}
	if live, err := b.ReadLive(bytes.NewReader([]byte(memory)), 0); err != nil || live.Mark != want {
		t.Errorf("got %+v, %v", live.Mark, err)
	}
}
