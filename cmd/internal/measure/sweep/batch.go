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

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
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
	out.gc.Store(out.newGCStats())
	runs, err := s.withProgram(ctx, t, out, func(program testbed.Instance) ([]results.Run, error) { return s.awaitEnd(ctx, t, program) })
	if len(runs) == 0 || runs[0].Failure != "" {
		return runs, err
	}
	// The program's output is complete only now that it has been stopped.
	if stats := out.gc.Load(); stats != nil {
		runs[0].GC = stats.Summary()
	}
	if metric != nil {
		var bad error
		runs[0].Metric, bad = parseMetric(printed.Load())
		if bad != nil {
			return nil, testbed.Failure{Err: bad}
		}
	}
	return runs, err
}

// awaitEnd waits for a batch program to end. Meanwhile it reads the counters and
// settings, which disappear with the process.
func (s *session) awaitEnd(ctx context.Context, t trial, program testbed.Instance) ([]results.Run, error) {
	limit := time.After(s.Timeout)
	var live *results.Live
	var liveErr error
	for sample, gap := 1, 5*time.Millisecond; ; sample, gap = sample+1, min(2*gap, maxSampleGap) {
		select {
		case <-program.Done():
			runs, err := batchRun(ctx, t, program)
			if live != nil {
				liveErr = nil
			}
			if err != nil {
				return nil, err
			}
			return s.withLive(t, runs, live, liveErr)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-limit:
			if s.Objective != nil {
				return []results.Run{{Failure: results.Overdue}}, nil
			}
			return nil, testbed.Failure{Err: fmt.Errorf("the program was still running after %v; if it is a server, add --url, and otherwise raise --timeout", s.Timeout)}
		case <-time.After(gap):
		}
		if _, err := t.usage(ctx, program); err != nil {
			return nil, err
		}
		// Reading the settings takes CPU time, so it is done only at samples 4, 8, 16
		// and so on.
		if sample >= 4 && sample&(sample-1) == 0 {
			now, err := program.Live(ctx)
			if _, unverified := errors.AsType[testbed.Unverified](err); err != nil && !unverified {
				return nil, err
			}
			if liveErr = err; now != nil {
				live = now
			}
		}
	}
}

func batchRun(ctx context.Context, t trial, program testbed.Instance) ([]results.Run, error) {
	exit := program.Exit()
	if exit.Err != nil {
		return nil, testbed.Failure{Err: fmt.Errorf("the program failed (%w); run it by hand with the same settings", exit.Err)}
	}
	usage, err := t.usage(ctx, program)
	if err != nil {
		return nil, err
	}
	var totals usageTotals
	var run results.Run
	totals.add(testbed.Usage{}, usage, usage.At)
	totals.report(&run)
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
	return nil, fmt.Errorf("--metric matched %.40q, which is neither a number such as 1234.5 nor a duration such as 250ms; make its first group match only the number", text)
}
