//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const cgroupMount = "/sys/fs/cgroup"

// peakBytes reads the kernel's own figure. It shares no code with the library under test.
func peakBytes() int64 {
	text, err := os.ReadFile(cgroupMount + "/memory/memory.max_usage_in_bytes")
	if err != nil {
		_, group, _ := strings.Cut(string(must(os.ReadFile("/proc/self/cgroup"))), "0::")
		text = must(os.ReadFile(filepath.Join(cgroupMount, strings.TrimSpace(group), "memory.peak")))
	}
	return must(strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64))
}

func cpuSeconds() float64 {
	var total time.Duration
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		check(syscall.Getrusage(who, &usage))
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total.Seconds()
}
