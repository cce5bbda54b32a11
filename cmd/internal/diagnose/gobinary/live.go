package gobinary

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/mark"
)

// maxProcs is more CPUs than any machine has. A larger value means that we have read
// the wrong address.
const maxProcs = 1 << 16

// Live holds the settings of a running program. What could not be read, or made
// no sense, is zero or nil.
type Live struct {
	Procs       int    // GOMAXPROCS
	NumCPU      int    // the usable CPUs when the program started
	Custom      *bool  // the variable or a call has set GOMAXPROCS; known since Go 1.25
	MemoryLimit *int64 // math.MaxInt64 for none
	GOGC        *int   // -1 for off
	Mark        mark.Record
	// Runtime is read only for a binary that is not Predictable.
	Runtime *goruntime.Runtime
}

// ReadLive reads the settings from the memory of a process that runs b. entry is the
// address of b's entry point in that process, which tells where a position-independent
// program was loaded.
func (b *Binary) ReadLive(memory io.ReaderAt, entry uint64) (Live, error) {
	if b.Problem != nil {
		return Live{}, b.Problem
	}
	// The bytes are zero after an error.
	read := func(addr uint64, n int) ([]byte, error) {
		buf := make([]byte, n)
		if addr == 0 {
			return buf, errors.ErrUnsupported
		}
		_, err := memory.ReadAt(buf, int64(addr+entry-b.entry))
		if err != nil {
			clear(buf)
		}
		return buf, err
	}
	buf, err := read(b.vars.gomaxprocs, 4)
	if err != nil {
		return Live{}, err
	}
	procs := uint32At(buf, 0)
	if procs < 1 || procs > maxProcs {
		return Live{}, fmt.Errorf("the GOMAXPROCS in its memory, %d, makes no sense; the program may be just starting", procs)
	}
	live := Live{Procs: int(procs)}
	buf, _ = read(b.vars.numCPU, 4)
	if uint32At(buf, 0) <= maxProcs {
		live.NumCPU = int(uint32At(buf, 0))
	}
	if buf, err = read(b.vars.customProcs, 1); err == nil && buf[0] <= 1 {
		live.Custom = new(buf[0] == 1)
	}
	if buf, err = read(b.vars.gcController, 24); err == nil {
		live.GOGC, live.MemoryLimit = decodeGCController(buf)
	}
	readsQuota, err := read(b.vars.readsQuota, 4)
	if updates, errUpdates := read(b.vars.updates, 4); err == nil && errUpdates == nil {
		live.Runtime = &goruntime.Runtime{ReadsQuota: int32(uint32At(readsQuota, 0)) > 0, Updates: uint32At(updates, 0) != 0}
	}
	buf, _ = read(b.vars.mark, mark.Size)
	live.Mark, _ = mark.Decode(buf)
	return live, nil
}

// decodeGCController decodes the start of runtime.gcController:
//
//	gcPercent int32; memoryLimit int64; heapMinimum uint64
//
// The runtime derives the third field from the first. If they agree, the layout
// is the one we know, and the field between them is the limit.
func decodeGCController(controller []byte) (gogc *int, memoryLimit *int64) {
	percent := int32(binary.LittleEndian.Uint32(controller))
	limit := int64(binary.LittleEndian.Uint64(controller[8:]))
	heapMinimum := binary.LittleEndian.Uint64(controller[16:])
	const defaultHeapMinimum = 4 << 20
	if limit < 0 || heapMinimum != defaultHeapMinimum*uint64(percent)/100 || percent == 0 && limit == 0 {
		return nil, nil
	}
	return new(int(percent)), &limit
}
