package kfile

import (
	"errors"
	"strings"
	"syscall"
	"unsafe"
)

// Package os would allocate for every path and register each file with the
// poller, so these are plain system calls.

type handle int

const noHandle handle = -1

// The kernel would stop at a NUL and so open some other file.
func (f *File) hasNUL() bool { return strings.IndexByte(f.full, 0) < len(f.full)-1 }

func openWith(f *File, flags int) (handle, error) {
	if f.hasNUL() {
		return noHandle, syscall.EINVAL
	}
	cwd := -100 // AT_FDCWD
	for {
		fd, _, errno := syscall.Syscall6(syscall.SYS_OPENAT, uintptr(cwd),
			uintptr(unsafe.Pointer(unsafe.StringData(f.full))), uintptr(flags|syscall.O_CLOEXEC), 0, 0, 0)
		if errno == 0 {
			return handle(fd), nil
		}
		if errno != syscall.EINTR {
			return noHandle, errno
		}
	}
}

func open(f *File) (handle, error) {
	return openWith(f, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY|syscall.O_LARGEFILE)
}

func stat(f *File) (info, error) {
	const pathOnly = 0x200000 // O_PATH: names the file without opening it
	h, err := openWith(f, pathOnly)
	if err != nil {
		return info{}, err
	}
	defer h.close()
	var st syscall.Stat_t
	err = syscall.Fstat(int(h), &st)
	return info{st.Mode&syscall.S_IFMT == syscall.S_IFREG, st.Size, st.Mode, st.Uid, st.Gid}, err
}

func (h handle) read(p []byte) (int, error) {
	for {
		n, err := syscall.Read(int(h), p)
		if !errors.Is(err, syscall.EINTR) {
			return max(n, 0), err
		}
	}
}

func (h handle) close() { _ = syscall.Close(int(h)) }

// Watch tells when a mount table has changed, without reading it.
type Watch struct{ h handle }

// NewWatch starts to watch a mountinfo file. It holds a descriptor.
func NewWatch(f *File) (*Watch, error) {
	h, err := f.open(MaxLinesSize, errTooLargeForLines)
	if err != nil {
		return nil, err
	}
	return &Watch{h}, nil
}

// Changed reports whether anything was mounted or unmounted since the last call.
func (w *Watch) Changed() bool {
	const priority = 0x2 // POLLPRI, see proc_pid_mounts(5)
	poll := struct {
		fd              int32
		events, revents int16
	}{fd: int32(w.h), events: priority}
	var noWait syscall.Timespec
	_, _, errno := syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(&noWait)), 0, 0, 0)
	return errno != 0 || poll.revents != 0
}

// Close releases the descriptor.
func (w *Watch) Close() { w.h.close() }
