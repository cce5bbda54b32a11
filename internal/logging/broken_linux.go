package logging

import (
	"errors"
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
	return (polls[0].revents|polls[1].revents)&(pollErr|pollHup) != 0 || isShutDown(1) || isShutDown(2)
}

// isShutDown finds a socket whose peer has stopped reading without closing it,
// which poll does not report. On a stream, an empty message sends nothing.
func isShutDown(fd int) bool {
	kind, err := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_TYPE)
	return err == nil && kind == syscall.SOCK_STREAM &&
		errors.Is(syscall.Sendto(fd, nil, syscall.MSG_NOSIGNAL|syscall.MSG_DONTWAIT, nil), syscall.EPIPE)
}
