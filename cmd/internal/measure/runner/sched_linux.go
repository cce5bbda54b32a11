package runner

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// adoptOrphans sets whether this process becomes the parent of its orphaned
// descendants, so that it can find, end and reap them.
func adoptOrphans(on bool) {
	var flag uintptr
	if on {
		flag = 1
	}
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, flag, 0, 0, 0)
}

// UsableCores lists the CPUs on which this process may run, where the system tells.
func UsableCores() []int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return nil
	}
	var cores []int
	for core := 0; len(cores) < set.Count(); core++ {
		if set.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores
}

func setAffinity(tid int, cores []int) error {
	var set unix.CPUSet
	for _, core := range cores {
		set.Set(core)
	}
	if err := unix.SchedSetaffinity(tid, &set); err != nil {
		return fmt.Errorf("cannot move to CPUs %s: %w; try --pin=false", CoreList(cores), err)
	}
	return nil
}

// PinSelf keeps this process, and the children that it starts, on cores.
func PinSelf(cores []int) error {
	// The second pass catches a thread started during the first.
	for range 2 {
		tasks, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return err
		}
		for _, task := range tasks {
			tid, _ := strconv.Atoi(task.Name())
			if err := setAffinity(tid, cores); err != nil && exists(tid) {
				return err
			}
		}
	}
	return nil
}
