package osinfo

import (
	"os"
	"strconv"
	"strings"
)

// HasSockets reports whether the process may have a socket open, other than as its
// standard input or output.
//
// The lowest free descriptor is always the next to be used, so the first few tell, unless
// all of them are taken. It reads their names, since fstat could block on a network file
// system, and a seccomp filter may kill a process that makes any call for sockets.
func HasSockets() bool {
	const first, last = 3, 64
	areAllTaken := true
	for fd := first; fd <= last; fd++ {
		name, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
		if strings.HasPrefix(name, "socket:") {
			return true
		}
		areAllTaken = areAllTaken && err == nil
	}
	return areAllTaken
}
