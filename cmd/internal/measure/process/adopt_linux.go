package process

import "golang.org/x/sys/unix"

// adoptOrphans sets whether this process becomes the parent of its orphaned
// descendants, so that it can find, end and reap them.
func adoptOrphans(on bool) {
	var flag uintptr
	if on {
		flag = 1
	}
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, flag, 0, 0, 0)
}
