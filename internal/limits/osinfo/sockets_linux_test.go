package osinfo

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestHasSockets(t *testing.T) {
	for fd := 3; fd < 100; fd++ {
		if _, err := syscall.Getsockname(fd); !errors.Is(err, syscall.ENOTSOCK) && !errors.Is(err, syscall.EBADF) {
			syscall.Close(fd) // inherited from whatever runs the tests
		}
	}
	if HasSockets() {
		t.Fatal("a process with no sockets was taken to have one")
	}
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	if !HasSockets() {
		t.Error("a socket was missed")
	}
	if syscall.Close(fd); HasSockets() {
		t.Error("a closed socket was counted")
	}

	for i := 0; i < 100; i++ {
		f, err := os.Open(os.DevNull)
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
	}
	if !HasSockets() {
		t.Error("a socket beyond many files would be missed")
	}
}
