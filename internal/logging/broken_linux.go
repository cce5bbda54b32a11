package logging

import (
	"syscall"
	"unsafe"
)

// outputIsBroken reports whether standard output or error is a pipe or a socket
// whose other end has been closed.
func outputIsBroken() bool {
	const pollErr, pollHup = 0x8, 0x10 // reported without being asked for
	polls := [2]struct {
		fd              int32
		events, revents int16
	}{{fd: 1}, {fd: 2}}
	var noWait syscall.Timespec
	for errno := syscall.EINTR; errno == syscall.EINTR; {
		_, _, errno = syscall.Syscall6(syscall.SYS_PPOLL, uintptr(unsafe.Pointer(&polls)), uintptr(len(polls)), uintptr(unsafe.Pointer(&noWait)), 0, 0, 0)
	}
	return (polls[0].revents|polls[1].revents)&(pollErr|pollHup) != 0
}
