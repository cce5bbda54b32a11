package sweep

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// progress shows a bar on a terminal, and elsewhere a line for each run.
type progress struct {
	w       io.Writer
	bar     *progressbar.ProgressBar // nil without a terminal
	planned time.Duration            // of one trial; zero where unknown

	mu           sync.Mutex
	done, total  int
	began, since time.Time // the sweep, and the current trial
	label        string

	quit    chan struct{}
	ticking sync.WaitGroup
}

func newProgress(w io.Writer, total int, planned time.Duration) *progress {
	p := &progress{w: w, planned: planned, total: total, began: time.Now(), since: time.Now(), quit: make(chan struct{})}
	if !cli.IsTerminal(w) || total == 0 {
		return p
	}
	p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(w), progressbar.OptionSetWidth(20),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowCount(),
		progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionClearOnFinish())
	p.ticking.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				p.update(func() {})
			case <-p.quit:
				return
			}
		}
	})
	return p
}

func (p *progress) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if p.bar != nil {
		p.bar.Describe(fmt.Sprintf("%.32s%s", p.label, p.timeLeft()))
		_ = p.bar.Set(p.done)
	}
}

// timeLeft estimates from the planned length of a trial until one has finished, and
// then from the measured length.
func (p *progress) timeLeft() string {
	each := p.planned
	if p.done > 0 {
		each = p.since.Sub(p.began) / time.Duration(p.done)
	}
	if each == 0 || p.done == p.total {
		return ""
	}
	left := time.Duration(p.total-p.done)*each - min(each, time.Since(p.since))
	return fmt.Sprintf(", %v left", max(time.Second, left.Round(time.Second)))
}

func (p *progress) begin(label string) { p.update(func() { p.label = cli.Printable(label) }) }

func (p *progress) end(runs []results.Run) {
	p.update(func() {
		p.done, p.since = p.done+1, time.Now()
		for _, run := range runs {
			if p.bar != nil && run.Failure == "" {
				continue
			}
			p.clear()
			count := fmt.Sprint(p.done)
			if p.total > 0 {
				count += fmt.Sprintf("/%d%s", p.total, p.timeLeft())
			}
			fmt.Fprintf(p.w, "[%s] %s, %s\n", count, p.label, cli.Printable(summarize(run)))
		}
	})
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

func (p *progress) close() {
	close(p.quit)
	p.ticking.Wait()
	p.clear()
}

func summarize(run results.Run) string {
	var figures []string
	add := func(format string, x *float64) {
		if x != nil {
			figures = append(figures, fmt.Sprintf(format, *x))
		}
	}
	add("%.0f requests/s", run.RPS)
	add("p50 %.2f ms", run.P50Ms)
	add("p99 %.2f ms", run.P99Ms)
	add("%g", run.Metric)
	if len(figures) == 0 {
		add("%.3f s", run.ElapsedS)
	}
	if run.Errors != nil && *run.Errors > 0 {
		figures = append(figures, fmt.Sprintf("%d errors", *run.Errors))
	}
	if run.Failure != "" {
		figures = append(figures, "failed: "+run.Failure)
	}
	return results.LoadLabel(run.Load) + ": " + strings.Join(figures, ", ")
}
