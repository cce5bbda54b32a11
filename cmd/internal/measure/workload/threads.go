package workload

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/spf13/pflag"
)

const threadsLabel = "OS threads"

func threadsFlags(fs *pflag.FlagSet) Program {
	goroutines := intFlag(fs, "goroutines", boundedInt{10_000, 3, 100_000}, "goroutines")
	duration := durationFlag(fs, "duration", 2*time.Second, "how long the goroutines run")
	return func(ctx context.Context, stdout, _ io.Writer) error {
		runMixedGoroutines(ctx, *goroutines, *duration)
		if ctx.Err() != nil {
			return errInterrupted
		}
		// The runtime keeps the threads that it starts, so this is the peak.
		sample := []metrics.Sample{{Name: "/sched/threads/total:threads"}}
		metrics.Read(sample)
		fmt.Fprintf(stdout, "GOMAXPROCS: %d\n%s: %d\n", runtime.GOMAXPROCS(0), threadsLabel, sample[0].Value.Uint64())
		return nil
	}
}

// runMixedGoroutines runs goroutines of three kinds, in equal numbers, for duration.
//
// Thousands of spinning goroutines keep any other waiting for half a minute.
// So none starts until all exist, and each watches the clock for itself.
func runMixedGoroutines(ctx context.Context, goroutines int, duration time.Duration) {
	var end time.Time
	running := func() bool { return ctx.Err() == nil && time.Now().Before(end) }
	kinds := []func(){
		func() { sumAndSleep(time.Millisecond, running) },
		func() {
			for running() {
				select {
				case <-time.After(min(time.Minute, time.Until(end))):
				case <-ctx.Done():
				}
			}
		},
		func() {
			for sum := uint64(0); running(); {
				sum = sumRandom(sum, 10_000)
			}
		},
	}
	var startLock sync.RWMutex
	var wg sync.WaitGroup
	startLock.Lock()
	for i := range goroutines {
		wg.Go(func() {
			startLock.RLock()
			defer startLock.RUnlock()
			kinds[i%len(kinds)]()
		})
	}
	end = time.Now().Add(duration)
	startLock.Unlock()
	wg.Wait()
}
