//go:build linux

// Package probe is the main function of the programs that the library's tests run. A
// probe reads one command a line from standard input, and answers each with its [State]
// as JSON.
//
// It is also built with a go line of 1.21, so it must keep to that version of the
// language, and to the standard library.
package probe

import (
	"bufio"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"syscall"

	"github.com/fitprocs/fitprocs"
)

// State is what a probe reports about itself after each command.
type State struct {
	PID         int
	Procs       int   // from the runtime
	MemoryLimit int64 // likewise
	Status      fitprocs.Status
	// Notified is the last Status that OnChange got, under a tuner from "start".
	Notified fitprocs.Status

	Goroutines, Threads, Descriptors int
	LiveHeap, HeapGoal               uint64 // as of the last collection
	Cycles                           uint64
	// Resident is the anonymous memory in use now, and Peak the most of all kinds so far.
	Resident, Peak int64
}

var commands = map[string]func(arg string) error{
	"state":           func(string) error { return nil },
	"collect":         func(string) error { runtime.GC(); runtime.GC(); return nil }, // twice, to empty pools
	"polls":           withNumber(awaitPolls),
	"procs":           withNumber(func(n int) error { runtime.GOMAXPROCS(n); return nil }),
	"memlimit":        withNumber(func(mib int) error { debug.SetMemoryLimit(int64(mib) << 20); return nil }),
	"start":           start,
	"stop":            func(string) error { fitprocs.Current().Stop(); return nil },
	"logger":          logger.set,
	"onchange":        onChange.set,
	"load":            withNumber(setLoad),
	"churn":           withNumber(churn),
	"grow":            withNumber(grow),
	"neighbour":       withNumber(neighbour),
	"check-neighbour": checkNeighbour,
	"cycles":          withNumber(awaitCycles),
	"pointers":        withNumber(pointers),
	"fill":            withNumber(fill),
	"unfill":          unfill,
	"tmpfs":           withNumber(writeToTmpfs),
	"ballast":         withNumber(ballast),
	"jump":            withNumber(jump),
	"spin":            withNumber(spin),
	"exhaust":         exhaustDescriptors,
	"release":         releaseDescriptors,
	"socket":          openSocket,
	"unmount":         unmount,
	"remount":         remount,
	"user":            withNumber(becomeUser),
	"exit":            withNumber(func(status int) error { os.Exit(status); return nil }),
}

func withNumber(command func(int) error) func(string) error {
	return func(arg string) error {
		n, err := strconv.Atoi(arg)
		if err != nil {
			return err
		}
		return command(n)
	}
}

func openSocket(string) error {
	_, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	return err
}

// Main serves commands until its input ends.
func Main() {
	in, out := bufio.NewScanner(os.Stdin), json.NewEncoder(os.Stdout)
	for in.Scan() {
		err := run(in.Text())
		if err == nil {
			err = out.Encode(currentState())
		}
		if err != nil {
			log.Fatalf("probe: %s: %v", in.Text(), err)
		}
	}
}

func run(line string) error {
	name, arg, _ := strings.Cut(line, " ")
	command, ok := commands[name]
	if !ok {
		return fmt.Errorf("no such command as %q", name)
	}
	return command(arg)
}

func currentState() State {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/goal:bytes"}, {Name: "/gc/cycles/total:gc-cycles"}}
	metrics.Read(heap)
	s := State{
		PID: os.Getpid(), Procs: runtime.GOMAXPROCS(0), MemoryLimit: debug.SetMemoryLimit(-1),
		Status:     fitprocs.Current().Status(),
		Goroutines: runtime.NumGoroutine(), Threads: countEntries("/proc/self/task"),
		Descriptors: countEntries("/proc/self/fd"), LiveHeap: heap[0].Value.Uint64(), HeapGoal: heap[1].Value.Uint64(),
		Cycles: heap[2].Value.Uint64(), Resident: statusBytes("RssAnon:"), Peak: statusBytes("VmHWM:"),
	}
	if last := notified.Load(); last != nil {
		s.Notified = *last
	}
	return s
}

// countEntries returns 0 while descriptors are exhausted.
func countEntries(dir string) int {
	entries, _ := os.ReadDir(dir)
	return len(entries)
}

// statusBytes returns a size from /proc/self/status, or 0 if that cannot be read.
func statusBytes(key string) int64 {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), key)
	var kib int64
	_, _ = fmt.Sscan(rest, &kib)
	return kib << 10
}
