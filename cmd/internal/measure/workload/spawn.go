package workload

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/internal/limits/osinfo"
)

const completionsLabel = "completions/s"

func spawnFlags(fs *pflag.FlagSet) Program {
	duration := durationFlag(fs, "duration", 5*time.Second, "how long to start goroutines")
	outstanding := intFlag(fs, "outstanding", boundedInt{10_000, 1, 100_000}, "most goroutines alive at once")
	return func(ctx context.Context, stdout, _ io.Writer) error {
		start := time.Now()
		before, _ := osinfo.CPUTime()
		completions := spawn(ctx, start.Add(*duration), *outstanding)
		elapsed := time.Since(start).Seconds()
		if ctx.Err() != nil {
			return errInterrupted
		}
		fmt.Fprintf(stdout, "%s: %.0f\n", completionsLabel, float64(completions)/elapsed)
		if after, err := osinfo.CPUTime(); err == nil {
			fmt.Fprintf(stdout, "CPU: %.0f%%\n", 100*(after-before).Seconds()/elapsed)
		}
		return nil
	}
}

// spawn starts goroutines until end, and returns how many finished. It starts
// them in batches, so that the bound costs no lock for each one.
func spawn(ctx context.Context, end time.Time, outstanding int) int64 {
	var completions atomic.Int64
	var wg sync.WaitGroup
	task := func() {
		if fib(10) == 55 { // a result that is used cannot be optimised away
			completions.Add(1)
		}
		wg.Done()
	}
	for ctx.Err() == nil && time.Now().Before(end) {
		wg.Add(outstanding)
		for range outstanding {
			go task()
		}
		wg.Wait()
	}
	return completions.Load()
}

func fib(n int) int {
	if n < 2 {
		return n
	}
	return fib(n-1) + fib(n-2)
}
