// Package workload holds the built-in programs that reproduce the published
// GOMAXPROCS experiments, and tells a sweep how to start and read each.
package workload

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// AutomaxprocsVariable runs a workload under the drop-in for automaxprocs, if it is 1.
const AutomaxprocsVariable = "WORKLOAD_AUTOMAXPROCS"

// Workload describes one built-in program.
type Workload struct {
	Name    string
	Summary string
	// HTTP workloads answer GET / until they are signalled. The others are
	// batch programs.
	HTTP bool
	// Metric is the figure to read from a batch program's standard output.
	// Without one, the figure is the time that the program takes.
	Metric *results.Metric
	// GC is set where the garbage collector is the subject: a sweep should imply --gc.
	GC bool
	// Backend is set where a second process, started with BackendArgs, must
	// run outside the CPU limit.
	Backend bool
	// Flags declares the workload's settings and returns its program.
	Flags func(*pflag.FlagSet) Program

	timed bool // a batch program that runs for --duration
}

// Program runs a workload to its end, or until ctx is done.
type Program func(ctx context.Context, stdout, stderr io.Writer) error

// All returns the catalogue.
func All() []Workload {
	return []Workload{
		{Name: "proxy", Summary: "HTTP load balancer in front of backends", HTTP: true, Backend: true, Flags: proxyFlags},
		{Name: "spawn", Summary: "Start short goroutines as fast as possible", timed: true, Flags: spawnFlags,
			Metric: printed(completionsLabel, true)},
		{Name: "gc", Summary: "HTTP service that allocates heavily over a live heap", HTTP: true, GC: true, Flags: gcFlags},
		{Name: "threads", Summary: "Count the OS threads behind 10,000 goroutines", timed: true, Flags: threadsFlags,
			Metric: printed(threadsLabel, false)},
		{Name: "busy", Summary: "Time busy workers beside mostly idle ones", Flags: busyFlags,
			Metric: printed(busyLabel, false)},
		{Name: "cpu", Summary: "Fixed arithmetic in 16 goroutines", Flags: cpuFlags},
		{Name: "hash", Summary: "HTTP handler that hashes 4 KiB blocks with SHA-256", HTTP: true, Flags: hashFlags},
		{Name: "mixed", Summary: "HTTP handler that waits, then computes", HTTP: true, Flags: mixedFlags},
		{Name: "json", Summary: "HTTP service that encodes and decodes JSON over a small live heap", HTTP: true, Flags: jsonFlags},
	}
}

// printed is the metric of a program that prints "label: number".
func printed(label string, higherIsBetter bool) *results.Metric {
	return &results.Metric{Name: label, Pattern: label + `: ([0-9.]+)`, HigherIsBetter: higherIsBetter}
}

// Lookup finds a workload by name. Its error lists them all.
func Lookup(name string) (Workload, error) {
	all := All()
	if i := slices.IndexFunc(all, func(w Workload) bool { return w.Name == name }); i >= 0 {
		return all[i], nil
	}
	var names []string
	for _, w := range all {
		names = append(names, w.Name)
	}
	return Workload{}, fmt.Errorf("there is no workload %q; choose one of %s", name, strings.Join(names, ", "))
}

// Args returns the arguments with which fitprocs runs w; the workload's own
// flags may follow them. An HTTP workload listens on addr (host:port), and
// finds its backend, if it has one, at backendAddr. A batch workload that does
// not have a fixed amount of work runs for duration, if that is not zero.
func (w Workload) Args(addr, backendAddr string, duration time.Duration) []string {
	args := []string{"workload", w.Name}
	if w.HTTP {
		args = append(args, "--addr", addr)
	}
	if w.Backend {
		args = append(args, "--backend", "http://"+backendAddr)
	}
	if w.timed && duration > 0 {
		args = append(args, "--duration", duration.String())
	}
	return args
}

// BackendArgs returns the arguments with which fitprocs serves a backend on
// addr until it is signalled. It does almost no work.
func BackendArgs(addr string) []string {
	return []string{"workload", "hash", "--addr", addr, "--blocks", "0"}
}
