package platform

import (
	"runtime/metrics"
	"time"
)

// Heap is the garbage collector's view of memory. Sizes are in bytes.
type Heap struct {
	Live   int64 // the live heap: what the last garbage collection found in use
	Goal   int64 // the heap size at which the next garbage collection should end
	Mapped int64 // all that counts towards GOMEMLIMIT
	Roots  int64 // stacks and globals

	// Running totals.
	Allocated, Objects, Cycles uint64
	CPU                        time.Duration // the runtime's estimate for those cycles
}

var heapMetrics = [...]string{
	"/gc/heap/live:bytes", "/gc/heap/goal:bytes", "/memory/classes/total:bytes", "/memory/classes/heap/released:bytes",
	"/gc/scan/stack:bytes", "/gc/scan/globals:bytes", "/gc/heap/allocs:bytes", "/gc/heap/allocs:objects",
	"/gc/cycles/total:gc-cycles", "/cpu/classes/gc/total:cpu-seconds",
}

// HeapReader reads a Heap without allocating. The zero value is ready.
type HeapReader struct {
	samples [len(heapMetrics)]metrics.Sample
}

// Read returns the present figures.
func (r *HeapReader) Read() Heap {
	for i, name := range heapMetrics {
		r.samples[i].Name = name
	}
	metrics.Read(r.samples[:])
	count := func(i int) uint64 { return r.samples[i].Value.Uint64() }
	bytes := func(i int) int64 { return int64(min(count(i), 1<<62)) }
	return Heap{
		Live: bytes(0), Goal: bytes(1), Mapped: bytes(2) - bytes(3), Roots: bytes(4) + bytes(5),
		Allocated: count(6), Objects: count(7), Cycles: count(8),
		CPU: time.Duration(r.samples[9].Value.Float64() * float64(time.Second)),
	}
}

// GOGCReader returns a function that reads GOGC, which is -1 for off. Package
// runtime/debug can only tell it by changing it. The function does not allocate,
// and is not safe for concurrent use.
func GOGCReader() func() int64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	return func() int64 {
		metrics.Read(sample)
		return int64(int32(sample[0].Value.Uint64()))
	}
}
