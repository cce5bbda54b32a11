//go:build unix

package logging

import (
	"errors"
	"io"
	"os"
	"syscall"
)

func rawFile(file *os.File) io.Writer { return rawWriter{file} }

// rawWriter makes the system call itself. The runtime ignores the signal that
// follows: it is package os that asks for the program to end.
type rawWriter struct{ file *os.File }

func (w rawWriter) Write(p []byte) (written int, err error) {
	conn, err := w.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	connErr := conn.Write(func(fd uintptr) (done bool) {
		for err = nil; written < len(p) && (err == nil || errors.Is(err, syscall.EINTR)); {
			var n int
			n, err = syscall.Write(int(fd), p[written:])
			written += max(n, 0)
		}
		return !errors.Is(err, syscall.EAGAIN)
	})
	return written, errors.Join(err, connErr)
}
