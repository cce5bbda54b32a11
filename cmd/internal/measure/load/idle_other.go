//go:build !unix

package load

import (
	"net"
	"time"
)

// hasInput reports whether anything, even its end, has arrived on an idle connection. Go
// does not try a read whose deadline has passed, so this one has to wait a moment.
func hasInput(conn net.Conn) bool {
	_ = conn.SetReadDeadline(time.Now().Add(briefIdle))
	_, err := conn.Read(make([]byte, 1))
	return !isTimeout(err)
}
