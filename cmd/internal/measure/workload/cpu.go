package workload

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/pflag"
)

func cpuFlags(fs *pflag.FlagSet) Program {
	workers := intFlag(fs, "goroutines", boundedInt{16, 1, 100_000}, "goroutines")
	millions := intFlag(fs, "millions", boundedInt{30, 1, 1_000_000}, "millions of steps in each goroutine")
	return func(ctx context.Context, stdout, _ io.Writer) error {
		start := time.Now()
		sum, err := sumInParallel(ctx, *workers, *millions)
		if err != nil {
			return err
		}
		fmt.Fprintf(stdout, "seconds: %.6f\nchecksum: %x\n", time.Since(start).Seconds(), sum)
		return nil
	}
}
