package host

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
)

// usableCores lists the CPUs on which this process may run, where the system tells.
func usableCores() []int {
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
		return fmt.Errorf("cannot move to CPUs %s: %w; try --pin=false", coreList(cores), err)
	}
	return nil
}

// pinSelf keeps this process, and the children that it starts, on cores.
func pinSelf(cores []int) error {
	// The second pass catches a thread started during the first.
	for range 2 {
		tasks, err := os.ReadDir("/proc/self/task")
		if err != nil {
			return err
		}
		for _, task := range tasks {
			tid, _ := strconv.Atoi(task.Name())
			if err := setAffinity(tid, cores); err != nil && process.Exists(tid) {
				return err
			}
		}
	}
	return nil
}
