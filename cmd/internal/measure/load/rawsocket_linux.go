package load

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// A rawSocket sends a request and reads the answer with raw system calls. Without
// them, the load generator falls well behind wrk in BenchmarkGenerators.
//
// It saves two costs. It writes the request from within the first Read, so it can
// wait for the answer without first making a read that is sure to fail. And since
// its socket never blocks, it makes system calls without telling the scheduler,
// which would wake the runtime's monitor thread.
type rawSocket struct {
	conn net.Conn
	raw  syscall.RawConn
	step func(fd uintptr) bool // s.tryIO, bound once

	unsent, into []byte
	n            int
	errno        syscall.Errno
}

// newStream returns the cheapest way to use a plain TCP connection. A write may
// be put off until the next read, so its bytes must not change.
func newStream(conn net.Conn) io.ReadWriter {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			s := &rawSocket{conn: conn, raw: raw}
			s.step = s.tryIO
			return s
		}
	}
	return conn
}

func (s *rawSocket) Write(p []byte) (int, error) {
	s.unsent = p
	return len(p), nil
}

func (s *rawSocket) Read(p []byte) (int, error) {
	s.into = p
	if err := s.raw.Read(s.step); err != nil {
		return 0, err
	}
	switch {
	case len(s.unsent) > 0: // it did not all fit, or failed: let net.Conn write the rest
		_, err := s.conn.Write(s.unsent)
		s.unsent = nil
		if err != nil {
			return 0, err
		}
		return s.conn.Read(p)
	case s.errno != 0:
		return 0, os.NewSyscallError("read", s.errno)
	case s.n == 0:
		return 0, io.EOF
	}
	return s.n, nil
}

// tryIO writes the request or reads the answer. It returns false to make the poller
// wait until the socket is readable.
func (s *rawSocket) tryIO(fd uintptr) bool {
	if len(s.unsent) > 0 {
		if n, errno := rawSyscall(syscall.SYS_WRITE, fd, s.unsent); errno == 0 {
			s.unsent = s.unsent[n:]
		}
		return len(s.unsent) > 0
	}
	s.n, s.errno = rawSyscall(syscall.SYS_READ, fd, s.into)
	return s.errno != syscall.EAGAIN
}

func rawSyscall(call, fd uintptr, p []byte) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		if errno != syscall.EINTR {
			return int(n), errno
		}
	}
}
