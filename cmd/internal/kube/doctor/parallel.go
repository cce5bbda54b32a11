package doctor

import (
	"context"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/sync/errgroup"
)

// Concurrency is the most requests that are in flight at once.
const Concurrency = 32

// forEachParallel calls do for 0 to n-1, up to Concurrency at a time, until ctx ends.
func (d *Doctor) forEachParallel(ctx context.Context, step string, n int, do func(i int)) {
	if n == 0 {
		return
	}
	bar := d.bar(step, n)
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

// bar shows a step's progress, and erases it when closed. A total of -1 is unknown.
func (d *Doctor) bar(step string, total int) *progressbar.ProgressBar {
	w := d.Progress
	if w == nil {
		w = io.Discard
	}
	return progressbar.NewOptions(total, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(step),
		progressbar.OptionSetWidth(20), progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(false),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())
}
