package sweep

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/testbed"
)

// maxSampleGap spaces the readings of a batch program's memory and threads,
// which are gone once it ends.
const maxSampleGap = 100 * time.Millisecond

func (s *session) measureBatch(ctx context.Context, t trial, out *output) ([]results.Run, error) {
	var printed atomic.Pointer[string]
	metric := t.loads[0].Metric
	if metric != nil {
		pattern, err := regexp.Compile(metric.Pattern)
		if err != nil {
			return nil, err
		}
		out.watch = func(line []byte) {
			if match := pattern.FindSubmatch(line); len(match) > 1 {
				printed.Store(new(string(match[1])))
			}
		}
	}
	out.gc.Store(out.newTally())
	runs, err := s.withProgram(ctx, t, out, func(program testbed.Instance) ([]results.Run, error) { return s.awaitEnd(ctx, t, program) })
	if len(runs) == 0 {
		return nil, err
	}
	// Only now has the last of its output come.
	if tally := out.gc.Load(); tally != nil {
		runs[0].GC = tally.Summary()
	}
	if metric != nil {
		var bad error
		if runs[0].Metric, bad = parseMetric(printed.Load()); bad != nil {
			return nil, testbed.Failure{Err: bad}
		}
	}
	return runs, err
}

// awaitEnd reads what will go with the program while it runs.
func (s *session) awaitEnd(ctx context.Context, t trial, program testbed.Instance) ([]results.Run, error) {
	limit := time.After(s.Timeout)
	var live *results.Live
	var unread error
	for sample, gap := 1, 5*time.Millisecond; ; sample, gap = sample+1, min(2*gap, maxSampleGap) {
		select {
		case <-program.Done():
			runs, err := batchRun(ctx, program)
			if live != nil {
				unread = nil
			}
			if err != nil {
				return nil, err
			}
			return s.withLive(t, runs, live, unread)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-limit:
			return nil, testbed.Failure{Err: fmt.Errorf("the program was still running after %v; if it is a server, add --url, and otherwise raise --timeout", s.Timeout)}
		case <-time.After(gap):
		}
		if _, err := program.Usage(ctx); err != nil {
			return nil, err
		}
		// Reading its settings takes CPU time, so that is done ever more seldom.
		if sample >= 4 && sample&(sample-1) == 0 {
			now, err := program.Live(ctx)
			if _, merely := errors.AsType[testbed.Unverified](err); err != nil && !merely {
				return nil, err
			}
			if unread = err; now != nil {
				live = now
			}
		}
	}
}

func batchRun(ctx context.Context, program testbed.Instance) ([]results.Run, error) {
	exit := program.Ended()
	if exit.Err != nil {
		return nil, testbed.Failure{Err: fmt.Errorf("the program failed (%w); run it by hand with the same settings", exit.Err)}
	}
	usage, err := program.Usage(ctx)
	if err != nil {
		return nil, err
	}
	var m meter
	var run results.Run
	m.add(testbed.Usage{}, usage, usage.At)
	m.report(&run)
	run.ElapsedS = new(exit.Elapsed.Seconds())
	return []results.Run{run}, nil
}

// parseMetric reads a number, or a Go duration as seconds.
func parseMetric(printed *string) (*float64, error) {
	if printed == nil {
		return nil, errors.New("no line of the program's output matched --metric; check the pattern against it")
	}
	text := strings.TrimSpace(*printed)
	if x, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(x) <= results.MaxFigure {
		return &x, nil
	}
	if d, err := time.ParseDuration(text); err == nil {
		return new(d.Seconds()), nil
	}
	return nil, fmt.Errorf("--metric matched %.40q, which is neither a number such as 1234.5 nor a duration such as 250ms; narrow its first group", text)
}
