package platform

import "runtime/metrics"

// Heap is the garbage collector's view of memory, in bytes.
type Heap struct {
	Live   int64 // what the last collection found in use
	Goal   int64 // the size at which the next one should end
	Mapped int64 // all that counts towards GOMEMLIMIT
}

// HeapReader reads a Heap without allocating. The zero value is ready.
type HeapReader struct{ samples []metrics.Sample }

// Read returns the present figures.
func (r *HeapReader) Read() Heap {
	if r.samples == nil {
		r.samples = []metrics.Sample{
			{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/goal:bytes"},
			{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
		}
	}
	metrics.Read(r.samples)
	bytes := func(i int) int64 { return int64(min(r.samples[i].Value.Uint64(), 1<<62)) }
	return Heap{Live: bytes(0), Goal: bytes(1), Mapped: bytes(2) - bytes(3)}
}
