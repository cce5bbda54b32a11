// Package collector reads and drives this program's garbage collector.
package collector

import (
	"runtime/debug"
	"runtime/metrics"
)

// MemoryLimit returns GOMEMLIMIT.
func MemoryLimit() int64 { return debug.SetMemoryLimit(-1) }

// SetGOGC sets GOGC and returns the old value.
func SetGOGC(n int64) int64 { return int64(debug.SetGCPercent(int(n))) }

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
