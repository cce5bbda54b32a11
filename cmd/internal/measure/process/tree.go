package process

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// ReadPIDs reads a list of process IDs. A missing file lists none.
func ReadPIDs(path string) []int {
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
		pids = append(pids, ReadPIDs(file)...)
	}
	return pids
}

// Descendants returns roots and everything below them, once each.
func Descendants(roots []int) []int {
	var all []int
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		if pid := queue[0]; !slices.Contains(all, pid) {
			all = append(all, pid)
			queue = append(queue, children(pid)...)
		}
	}
	return all
}
