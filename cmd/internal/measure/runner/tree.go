package runner

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// clockTick is the unit of the times in /proc/PID/stat on every Linux port.
const clockTick = 10 * time.Millisecond

// readPIDs reads a list of process IDs. A missing file lists none.
func readPIDs(path string) []int {
	data, _ := os.ReadFile(path)
	var pids []int
	for word := range strings.FieldsSeq(string(data)) {
		// A process in another PID namespace is listed as 0.
		if pid, err := strconv.Atoi(word); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

func children(pid int) []int {
	var pids []int
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, file := range files {
		pids = append(pids, readPIDs(file)...)
	}
	return pids
}

// descendants returns roots and everything below them, once each.
func descendants(roots []int) []int {
	var all []int
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		if pid := queue[0]; !slices.Contains(all, pid) {
			all = append(all, pid)
			queue = append(queue, children(pid)...)
		}
	}
	return all
}

// subtree lists dir and the cgroups below it, deepest first.
func subtree(dir string) []string {
	var dirs []string
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	slices.Reverse(dirs)
	return dirs
}

// processUsage sums what /proc shows of the given processes.
func processUsage(pids []int) Usage {
	var u Usage
	var ticks int64
	for _, pid := range pids {
		proc, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		if stat, err := proc.Stat(); err == nil {
			ticks += int64(stat.UTime+stat.STime) + int64(stat.CUTime+stat.CSTime)
			u.CPU = new(time.Duration(ticks) * clockTick)
			u.PeakThreads += stat.NumThreads
		}
		if status, err := proc.NewStatus(); err == nil {
			u.PeakMemory += int64(status.VmHWM)
		}
	}
	return u
}
