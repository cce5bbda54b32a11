//go:build !linux

package load

import (
	"io"
	"net"
)

func newStream(conn net.Conn) io.ReadWriter { return conn }
