package workload

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/spf13/pflag"
)

func mixedFlags(fs *pflag.FlagSet) Program {
	s := serverFlags(fs)
	wait := durationFlag(fs, "wait", 2*time.Millisecond, "how long a request waits before it computes")
	// The work is a number of steps and not a length of time. Time also passes while a
	// process is throttled, so a throttled process would do less work.
	steps := intFlag(fs, "steps", boundedInt{250_000, 0, 1_000_000_000}, "steps of arithmetic for each request, about 2 ns each")
	return func(ctx context.Context, stdout, _ io.Writer) error {
		return s.run(ctx, stdout, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(*wait)
			fmt.Fprintln(w, sumRandom(1, *steps))
		}))
	}
}
