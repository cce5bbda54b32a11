package osinfo

import (
	"math/bits"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"unsafe"
)

// UsableCPUs counts the CPUs that the process may run on now.
//
// Each thread has its own affinity. A cpuset or `taskset -a` changes them all, but a
// program may also pin a single thread, even the main one. So this takes the larger of
// two masks: the main thread's, and that of the runtime's sysmon thread, which runs no
// Go code and is the one that Go's own updater uses.
func UsableCPUs() int {
	if n := max(threadCPUs(os.Getpid()), threadCPUs(monitorThread())); n > 0 {
		return n
	}
	return runtime.NumCPU()
}

// monitorThread returns the ID of sysmon, which is the second oldest thread. If it
// cannot tell, it returns the main thread's.
var monitorThread = sync.OnceValue(func() int {
	if dir, err := os.Open("/proc/self/task"); err == nil {
		defer dir.Close()
		// The IDs are of no use if /proc belongs to another PID namespace.
		if names, _ := dir.Readdirnames(2); len(names) == 2 && names[0] == strconv.Itoa(os.Getpid()) {
			if tid, err := strconv.Atoi(names[1]); err == nil {
				return tid
			}
		}
	}
	return os.Getpid()
})

func threadCPUs(tid int) int {
	var mask [8192 / 64]uint64 // the most that Linux can be built for
	_, _, errno := syscall.RawSyscall(syscall.SYS_SCHED_GETAFFINITY, uintptr(tid), unsafe.Sizeof(mask), uintptr(unsafe.Pointer(&mask)))
	if errno != 0 {
		return 0
	}
	n := 0
	for _, word := range mask {
		n += bits.OnesCount64(word)
	}
	return n
}
