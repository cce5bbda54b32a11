package collector

import (
	"runtime/metrics"
	"time"

	"github.com/fitprocs/fitprocs/internal/goruntime"
)

const (
	live = iota
	goal
	total
	released
	free
	inObjects
	stacks
	globals
	allocatedBytes
	allocatedObjects
	cycles
	collectorCPU
	programCPU
	finalizers
	cleanups
	numMetrics
)

var metricNames = [numMetrics]string{
	live:             "/gc/heap/live:bytes",
	goal:             "/gc/heap/goal:bytes",
	total:            "/memory/classes/total:bytes",
	released:         "/memory/classes/heap/released:bytes",
	free:             "/memory/classes/heap/free:bytes",
	inObjects:        "/memory/classes/heap/objects:bytes",
	stacks:           "/gc/scan/stack:bytes",
	globals:          "/gc/scan/globals:bytes",
	allocatedBytes:   "/gc/heap/allocs:bytes",
	allocatedObjects: "/gc/heap/allocs:objects",
	cycles:           "/gc/cycles/total:gc-cycles",
	collectorCPU:     "/cpu/classes/gc/total:cpu-seconds",
	programCPU:       "/cpu/classes/user:cpu-seconds",
	finalizers:       "/gc/finalizers/queued:finalizers",
	cleanups:         "/gc/cleanups/queued:cleanups",
}

// HeapReader reads the collector's figures without allocating. The zero value is ready.
// It is not safe for concurrent use.
type HeapReader struct {
	samples    [numMetrics]metrics.Sample
	finalizers int64
}

// Read returns the present figures.
func (r *HeapReader) Read() goruntime.Heap {
	for i, name := range metricNames {
		r.samples[i].Name = name
	}
	metrics.Read(r.samples[:])
	mapped := r.amount(total) - r.amount(released)
	return goruntime.Heap{
		Live: r.amount(live), Roots: r.amount(stacks) + r.amount(globals), Goal: r.amount(goal),
		Mapped: mapped, Overhead: mapped - r.amount(free) - r.amount(inObjects),
		Allocated: r.count(allocatedBytes), Objects: r.count(allocatedObjects), Cycles: r.count(cycles),
		CollectorCPU: r.duration(collectorCPU), ProgramCPU: r.duration(programCPU),
		Finalizers: r.programsFinalizers(),
	}
}

func (r *HeapReader) programsFinalizers() int64 {
	if r.samples[finalizers].Value.Kind() == metrics.KindBad || r.samples[cleanups].Value.Kind() == metrics.KindBad {
		return -1
	}
	// Our own finalizer is queued a moment before it counts itself. Keeping the highest
	// difference stops that from looking like a new one of the program's each time.
	r.finalizers = max(r.finalizers, r.amount(finalizers)+r.amount(cleanups)-watch.runs.Load())
	return r.finalizers
}

func (r *HeapReader) count(i int) uint64 { return r.samples[i].Value.Uint64() }

func (r *HeapReader) amount(i int) int64 { return int64(min(r.count(i), 1<<62)) }

func (r *HeapReader) duration(i int) time.Duration {
	return time.Duration(r.samples[i].Value.Float64() * float64(time.Second))
}
