package process

import (
	"fmt"
	"hash/fnv"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/procfs"
)

// Every cgroup, container and image that a sweep creates is named
// fitprocs-sweep-HOST-PID-START-N, so that a later sweep can tell from the name
// whether its creator is still running. HOST is a hash of the host name and PID
// namespace, and START is the process's start time, in case the PID is reused.
const namePrefix = "fitprocs-sweep-"

var serial atomic.Int64

var hostID = sync.OnceValue(func() uint32 {
	host, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	h := fnv.New32a()
	_, _ = h.Write([]byte(host + namespace))
	return h.Sum32()
})

// NewName returns a name that nothing else has.
func NewName() string {
	stat, _ := statOf(os.Getpid())
	return fmt.Sprintf("%s%08x-%d-%d-%d", namePrefix, hostID(), os.Getpid(), stat.Starttime, serial.Add(1))
}

// IsStale reports whether name was made by a sweep that is certainly gone.
func IsStale(name string) bool {
	rest, ok := strings.CutPrefix(name, fmt.Sprintf("%s%08x-", namePrefix, hostID()))
	var pid, n int
	var start uint64
	if _, err := fmt.Sscanf(rest, "%d-%d-%d", &pid, &start, &n); !ok || err != nil || pid <= 0 {
		return false
	}
	stat, err := statOf(pid)
	if err != nil {
		return !Exists(pid)
	}
	return stat.Starttime != start || stat.State == "Z"
}

func statOf(pid int) (procfs.ProcStat, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return proc.Stat()
}
