package osinfo

import (
	"math"
	"syscall"
)

// MaxOpenFiles returns how many descriptors the process may have, or 0 if that is unknown.
func MaxOpenFiles() int64 {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 0
	}
	return int64(min(limit.Cur, math.MaxInt32))
}
