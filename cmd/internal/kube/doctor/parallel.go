package doctor

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

// Concurrency is the most requests that are in flight at once.
const Concurrency = 32

// forEachParallel calls do for 0 to n-1, up to Concurrency at a time, until ctx ends.
func (d *Doctor) forEachParallel(ctx context.Context, step string, n int, do func(i int)) {
	if n == 0 {
		return
	}
	bar := cli.Bar(d.Progress, step, n)
	defer bar.Close()
	var group errgroup.Group
	group.SetLimit(Concurrency)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error {
			do(i)
			return bar.Add(1)
		})
	}
	_ = group.Wait() // only drawing the bar can fail
}
