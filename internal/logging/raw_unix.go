//go:build unix

package logging

import (
	"errors"
	"io"
	"os"
	"syscall"
)

func rawFile(file *os.File) io.Writer { return rawWriter{file} }

// rawWriter calls write(2) directly. The runtime ignores the SIGPIPE that may follow; it
// is package os that ends the program.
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
