package gobinary

import (
	"encoding/binary"
	"io"
	"time"
)

// Collector holds the figures of a program's garbage collector.
type Collector struct {
	// Cycles and CPU are totals since the start, as in runtime/metrics. CPU grows as each
	// collection ends.
	Cycles uint32
	CPU    time.Duration
	// Live is what the last collection found in use, and Goal the size at which it was due.
	// GoalOfGOGC is when the next one would be, without GOMEMLIMIT.
	Live, Goal, GoalOfGOGC uint64
	IsRunning              bool
}

// The places of fields in runtime.gcController, in words of 8 bytes.
const (
	gcPercentHeapGoal = 9
	lastHeapGoal      = 12
	heapMarked        = 19
)

// The places of the last fields of runtime.work, likewise.
const (
	cycles     = 0
	tSweepTerm = 2
	tEnd       = 5
	heap2      = 9
	cpuStats   = 10 // four kinds of the collector's time, and then their sum
	gcTotal    = cpuStats + 4
)

// ReadCollector is like [Binary.ReadLive], for the collector. It returns nil where that cannot
// be read.
func (b *Binary) ReadCollector(memory io.ReaderAt, entry uint64) *Collector {
	if b.vars.gcController == 0 || b.vars.cpuStats == 0 || !b.Toolchain.HasKnownCollector() {
		return nil
	}
	read := func(addr uint64, words []uint64) error {
		return binary.Read(io.NewSectionReader(memory, int64(addr+entry-b.entry), int64(8*len(words))), binary.LittleEndian, words)
	}
	// The figures disagree for a moment as each collection ends.
	const attempts, pause = 3, time.Millisecond
	for range attempts {
		var controller [heapMarked + 1]uint64
		var work [gcTotal + 1]uint64
		if read(b.vars.gcController, controller[:]) != nil || read(b.vars.cpuStats-8*cpuStats, work[:]) != nil {
			return nil
		}
		// If these agree, the layout is the one that we know.
		if work[heap2] == controller[heapMarked] && work[gcTotal] == work[cpuStats]+work[cpuStats+1]+work[cpuStats+2]+work[cpuStats+3] {
			return &Collector{
				Cycles: uint32(work[cycles]), CPU: time.Duration(work[gcTotal]), IsRunning: work[tSweepTerm] > work[tEnd],
				Live: controller[heapMarked], Goal: controller[lastHeapGoal], GoalOfGOGC: controller[gcPercentHeapGoal],
			}
		}
		time.Sleep(pause)
	}
	return nil
}
