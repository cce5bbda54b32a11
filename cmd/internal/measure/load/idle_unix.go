//go:build unix

package load

import (
	"errors"
	"net"
	"syscall"
)

// hasInput reports whether anything, even its end, has arrived on an idle connection.
func hasInput(conn net.Conn) bool {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return true
	}
	var peekErr error
	err = raw.Control(func(fd uintptr) { _, _, peekErr = syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK) })
	return err != nil || !errors.Is(peekErr, syscall.EAGAIN)
}
