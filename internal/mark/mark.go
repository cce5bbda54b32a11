// Package mark lets `fitprocs doctor` tell, from outside a process, that fitprocs is
// running in it and what it has set.
//
// The library keeps a small record in the program's initialised data. doctor finds
// [Magic] in the executable's .noptrdata section, and reads [Size] bytes at that address
// in the running process. This needs no file, socket or descriptor in the program. The
// command and the program are built at different times, so fields and flags never move.
package mark

import (
	"encoding/binary"
	"math"
	"strings"
	"sync/atomic"
)

// Magic starts the record.
const Magic = "\xf1\x7dfitprocs-mark\x01"

// Size is the record's length in bytes.
const Size = len(Magic) + 4*4

// Flags say what the running tuner does.
type Flags uint32

// The flags. A process without a tuner has none.
const (
	Running          Flags = 1 << iota // a tuner runs, in any mode
	SetsProcs                          // it has set GOMAXPROCS and still holds it
	SetsMemory                         // it has set GOMEMLIMIT and still holds it
	Follows                            // it follows changes of limit
	Adapts                             // it moves GOMAXPROCS between Narrow and Wide with the load
	MemoryIsOff                        // it was told to leave memory alone
	_                                  // unused
	SetsGOGC                           // it has raised GOGC and still holds it
	FollowsMemoryUse                   // it moves GOMEMLIMIT with the memory that is really in use
)

// Record is what a tuner publishes.
type Record struct {
	Flags Flags
	// Narrow and Wide are the lowest and highest GOMAXPROCS that the tuner means to set.
	// They differ only in adaptive mode.
	Narrow, Wide int
	// HeapBudgetKiB is the heap budget, or 0.
	HeapBudgetKiB int64
}

// live is the record. It spells out Magic in a literal, so that the linker puts those
// bytes in the executable's data.
var live = struct {
	magic                           [len(Magic)]byte
	flags, narrow, wide, heapBudget atomic.Uint32
}{magic: [...]byte{0xf1, 0x7d, 'f', 'i', 't', 'p', 'r', 'o', 'c', 's', '-', 'm', 'a', 'r', 'k', 0x01}}

// Publish makes r visible to readers of this process's memory.
func Publish(r Record) {
	live.narrow.Store(uint32(r.Narrow))
	live.wide.Store(uint32(r.Wide))
	live.heapBudget.Store(uint32(min(r.HeapBudgetKiB, math.MaxUint32)))
	live.flags.Store(uint32(r.Flags))
}

// Decode reads a record copied from a little-endian process.
func Decode(b []byte) (Record, bool) {
	if len(b) < Size || string(b[:len(Magic)]) != Magic {
		return Record{}, false
	}
	field := func(i int) uint32 { return binary.LittleEndian.Uint32(b[len(Magic)+4*i:]) }
	return Record{Flags: Flags(field(0)), Narrow: int(field(1)), Wide: int(field(2)), HeapBudgetKiB: int64(field(3))}, true
}

// DropInIsLinked is set by fitprocs' drop-in for automaxprocs. The drop-in is part of
// this module, so the program's list of modules does not reveal it.
var DropInIsLinked bool

// ExecVariable is set by `fitprocs exec` and `fitprocs env`, to show which variables
// came from them rather than from the user. It lists those with commas:
// "GOMAXPROCS=2,GOMEMLIMIT=483183820".
const ExecVariable = "FITPROCS_EXEC"

// ExecSet reports whether, by the value of [ExecVariable], fitprocs gave the
// named variable its present value.
func ExecSet(execValue, name, value string) bool {
	return strings.Contains(","+execValue+",", ","+name+"="+value+",")
}
