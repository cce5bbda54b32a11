package process

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const canAdopt = true

// adoptOrphans sets whether this process becomes the parent of its orphaned
// descendants, so that it can find, end and reap them.
func adoptOrphans(on bool) {
	var flag uintptr
	if on {
		flag = 1
	}
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, flag, 0, 0, 0)
}

func peakMemory(state *os.ProcessState) int64 {
	usage, ok := state.SysUsage().(*syscall.Rusage)
	if !ok {
		return 0
	}
	return int64(usage.Maxrss) << 10 //nolint:unconvert // it is smaller on some platforms
}
