//go:build linux

package library

import (
	"syscall"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestTheNetworkIsPolledOnlyOnceThereIsASocket(t *testing.T) {
	needTwoCPUs(t)
	t.Parallel()
	for fd := 3; fd < 100; fd++ {
		syscall.CloseOnExec(fd) // whatever runs the tests may have passed a socket down
	}
	p := launch(t, testenv.NewCgroup(t, 1), "auto")
	p.do("pointers 16") // so that a sweep takes a while
	sweep := func() (polls uint64) { return p.do("collect").Status.NetworkPolls }
	for range 5 {
		if polls := sweep(); polls > 0 {
			t.Fatalf("%d polls with no socket", polls)
		}
	}
	p.do("socket")
	for deadline := time.Now().Add(hangTimeout); sweep() == 0; {
		if time.Now().After(deadline) {
			t.Fatal("it never polled")
		}
	}
}
