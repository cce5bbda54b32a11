//go:build linux

package probe

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

// The tuner opens this file once in every poll, to notice moves. Counting those opens
// with inotify lets a test wait for polls rather than for time, so that it works however
// slow the machine is.
const membership = "/proc/self/cgroup"

type watch struct {
	fd     int
	events *os.File
}

var watchMembership = sync.OnceValues(func() (watch, error) {
	// procfs makes a new inode for a file that nobody holds open.
	if _, err := syscall.Open(membership, syscall.O_RDONLY, 0); err != nil {
		return watch{}, err
	}
	fd, err := syscall.InotifyInit1(syscall.IN_NONBLOCK)
	if err != nil {
		return watch{}, err
	}
	// Equal events in a row are merged, so ask for closes as well.
	_, err = syscall.InotifyAddWatch(fd, membership, syscall.IN_OPEN|syscall.IN_CLOSE)
	return watch{fd, os.NewFile(uintptr(fd), "inotify")}, err
})

// awaitPolls returns when the tuner has begun n more polls, and has carried out what those
// before the last decided.
func awaitPolls(n int) error {
	w, err := watchMembership()
	if err != nil {
		return err
	}
	var old [4096]byte
	for err == nil {
		_, err = syscall.Read(w.fd, old[:])
	}
	if !errors.Is(err, syscall.EAGAIN) {
		return err
	}
	if err := w.events.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		return err
	}
	for n > 0 {
		var event [syscall.SizeofInotifyEvent]byte
		if _, err := w.events.Read(event[:]); err != nil {
			return err
		}
		if mask := binary.NativeEndian.Uint32(event[4:]); mask&syscall.IN_OPEN != 0 {
			n--
		}
	}
	for isChangingProcs() {
		time.Sleep(time.Millisecond)
	}
	return nil
}

// isChangingProcs reports whether a change of GOMAXPROCS is under way. Polls do not wait for
// one, and on an emulated machine it can outlast several.
func isChangingProcs() bool {
	return bytes.Contains(stacks[:runtime.Stack(stacks[:], true)], []byte("owner.(*Setting).Finish"))
}

var stacks [256 << 10]byte
