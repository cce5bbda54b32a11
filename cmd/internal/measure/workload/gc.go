package workload

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/trace"
	"time"

	"github.com/spf13/pflag"
)

func gcFlags(fs *pflag.FlagSet) Program {
	s := serverFlags(fs)
	liveMiB := intFlag(fs, "live", boundedInt{4, 0, 1024}, "MiB of heap that stay reachable")
	allocKiB := intFlag(fs, "alloc", boundedInt{256, 1, 65536}, "KiB that a request allocates")
	tracePath := fs.String("trace", "", "save a runtime trace in this `file`, for 'go tool trace'")
	return func(ctx context.Context, stdout, _ io.Writer) error {
		live := buildTree(*liveMiB << 20 / nodeBytes)
		defer runtime.KeepAlive(live)
		handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintln(w, buildTree(*allocKiB<<10/nodeBytes).size())
		})
		return traced(*tracePath, func() error {
			if err := s.run(ctx, stdout, handler); err != nil {
				return err
			}
			printCollections(stdout)
			return nil
		})
	}
}

// A node is small and holds pointers, so that the garbage collector has to visit it.
type node struct {
	left, right *node
	_           [48]byte
}

const nodeBytes = 64

// buildTree builds a balanced tree, which, unlike a list, can be marked in parallel.
func buildTree(nodes int) *node {
	if nodes == 0 {
		return nil
	}
	return &node{left: buildTree(nodes / 2), right: buildTree((nodes - 1) / 2)}
}

func (n *node) size() int {
	if n == nil {
		return 0
	}
	return 1 + n.left.size() + n.right.size()
}

// traced calls run under a runtime trace saved at path, if there is one.
func traced(path string, run func() error) error {
	if path == "" {
		return run()
	}
	f, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("cannot save the trace: %w; give --trace a file that can be written", err)
	}
	w := &checkedWriter{w: f}
	if err = trace.Start(w); err == nil {
		err = run()
		trace.Stop()
	}
	if lost := cmp.Or(w.err, f.Close()); lost != nil && err == nil {
		return fmt.Errorf("the trace is incomplete: %w; free some space and run again", lost)
	}
	return err
}

// checkedWriter keeps the first error, which runtime/trace drops.
type checkedWriter struct {
	w   io.Writer
	err error
}

func (c *checkedWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.err = cmp.Or(c.err, err)
	return n, err
}

// printCollections prints what a program can learn about its own garbage collector.
// The runtime gives the length of a cycle only to gctrace and to a trace.
func printCollections(w io.Writer) {
	stats := debug.GCStats{PauseQuantiles: make([]time.Duration, 3)}
	debug.ReadGCStats(&stats)
	fmt.Fprintf(w, "GC cycles: %d\ntotal GC pause: %v\n", stats.NumGC, stats.PauseTotal)
	if stats.NumGC > 0 {
		fmt.Fprintf(w, "pause per cycle, over the last %d cycles: median %v, longest %v\n",
			len(stats.Pause), stats.PauseQuantiles[1], stats.PauseQuantiles[2])
	}
	fmt.Fprintln(w, "For cycle lengths, run 'fitprocs sweep --workload gc', or set GODEBUG=gctrace=1.")
}
