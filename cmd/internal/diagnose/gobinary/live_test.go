package gobinary

import (
	"bytes"
	"testing"

	"github.com/fitprocs/fitprocs/internal/mark"
)

func TestReadLiveReadsAnOlderShorterMark(t *testing.T) {
	const memory = "....\x08\x00\x00\x00" + mark.Magic + "\x03\x00\x00\x00\x01\x00\x00\x00\x08\x00\x00\x00"
	b := &Binary{vars: variables{gomaxprocs: 4, mark: 8}}
	want := mark.Record{Flags: mark.Running | mark.SetsProcs, Narrow: 1, Wide: 8}
	for _, following := range []string{"", "another variable"} {
		if live, err := b.ReadLive(bytes.NewReader([]byte(memory+following)), 0); err != nil || live.Mark != want {
			t.Errorf("followed by %q: got %+v, %v", following, live.Mark, err)
		}
	}
}
