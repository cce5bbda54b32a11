package workload

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spf13/pflag"
)

const busyLabel = "busy seconds"

func busyFlags(fs *pflag.FlagSet) Program {
	busy := intFlag(fs, "busy", boundedInt{8, 1, 100_000}, "busy workers")
	idle := intFlag(fs, "idle", boundedInt{100, 0, 100_000}, "mostly idle workers, which wake every 10 ms")
	millions := intFlag(fs, "millions", boundedInt{10, 1, 1_000_000}, "millions of random numbers that each busy worker sums")
	return func(ctx context.Context, stdout, _ io.Writer) error {
		idling, stop := context.WithCancel(ctx)
		var idlers sync.WaitGroup
		defer idlers.Wait()
		defer stop()
		for range *idle {
			idlers.Go(func() { sumAndSleep(10*time.Millisecond, func() bool { return idling.Err() == nil }) })
		}
		start := time.Now()
		sum, err := sumInParallel(ctx, *busy, *millions)
		if err != nil {
			return err
		}
		fmt.Fprintf(stdout, "%s: %.6f\nchecksum: %x\n", busyLabel, time.Since(start).Seconds(), sum)
		return nil
	}
}

// sumAndSleep does a few microseconds of work between sleeps while running holds.
func sumAndSleep(pause time.Duration, running func() bool) {
	for sum := uint64(0); running(); {
		sum = sumRandom(sum, 1000)
		time.Sleep(pause)
	}
}
