package process

import (
	"fmt"
	"os"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestOnlyADeadSweepsNamesAreStale(t *testing.T) {
	testenv.Linux(t)
	reused := fmt.Sprintf("%s%08x-%d-1-1", namePrefix, hostID(), os.Getpid())
	for name, want := range map[string]bool{
		NewName(): false,
		reused:    true,
		fmt.Sprintf("%s%08x-%d-1-1", namePrefix, hostID()+1, os.Getpid()): false,
		fmt.Sprintf("%s%08x-%d-1-1", namePrefix, hostID(), 1<<30):         true,
		"1073741824-1-1":         false,
		namePrefix + "of-a-user": false,
	} {
		if got := IsStale(name); got != want {
			t.Errorf("IsStale(%q) = %v", name, got)
		}
	}
}
