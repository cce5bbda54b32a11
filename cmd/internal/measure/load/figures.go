package load

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// figures are what an external load generator reports. The JSON names are those of
// --load-cmd, and of runs.csv. Counts are floats, since scripts print 2.0.
type figures struct {
	RPS        *float64 `json:"rps"`
	P50Ms      *float64 `json:"p50_ms"`
	P90Ms      *float64 `json:"p90_ms"`
	P99Ms      *float64 `json:"p99_ms"`
	P999Ms     *float64 `json:"p999_ms"`
	MaxMs      *float64 `json:"max_ms"`
	Requests   *float64 `json:"requests"`
	Errors     *float64 `json:"errors"`
	Timeouts   *float64 `json:"timeouts"`
	Redirects  float64  `json:"redirects"`
	FirstError string   `json:"first_error"`
	ElapsedS   float64  `json:"elapsed_s"`
}

// with adds up the counts of two loads, and keeps the worse of each other figure.
func (f figures) with(g figures) figures {
	both := func(a, b *float64, join func(x, y float64) float64) *float64 {
		if a == nil || b == nil {
			return cmp.Or(a, b)
		}
		return new(join(*a, *b))
	}
	sum := func(x, y float64) float64 { return x + y }
	return figures{
		RPS: both(f.RPS, g.RPS, math.Min), P50Ms: both(f.P50Ms, g.P50Ms, math.Max), P90Ms: both(f.P90Ms, g.P90Ms, math.Max),
		P99Ms: both(f.P99Ms, g.P99Ms, math.Max), P999Ms: both(f.P999Ms, g.P999Ms, math.Max), MaxMs: both(f.MaxMs, g.MaxMs, math.Max),
		Requests: both(f.Requests, g.Requests, sum), Errors: both(f.Errors, g.Errors, sum), Timeouts: both(f.Timeouts, g.Timeouts, sum),
		Redirects: f.Redirects + g.Redirects, FirstError: cmp.Or(f.FirstError, g.FirstError), ElapsedS: f.ElapsedS + g.ElapsedS,
	}
}

var (
	// objectStart also matches objects that are not valid JSON, so that a broken one
	// is reported and not skipped.
	objectStart = regexp.MustCompile(`\{\s*["']?[^\s{}"':]+["']?\s*:|\{\s*"`)
	figureKey   = regexp.MustCompile(`\b(rps|p50_ms|p99_ms)["']?\s*:`)
)

// parseJSON reads the last JSON object that has figures, so a tool may log
// before and after it. If that object is broken, that is an error.
func parseJSON(stdout string) (figures, error) {
	var found *figures
	errNone := errors.New("it printed no JSON object")
	problem := errNone
	for object := range objects(stdout) {
		var f figures
		err := json.Unmarshal([]byte(object), &f)
		switch {
		case err != nil && figureKey.MatchString(object):
			found, problem = nil, fmt.Errorf("its last object with figures is not valid: %w", err)
		case err == nil && (f.RPS != nil || f.P50Ms != nil || f.P99Ms != nil):
			found = &f
		case err == nil && errors.Is(problem, errNone):
			problem = errors.New("its JSON object has none of rps, p50_ms and p99_ms")
		}
	}
	if found == nil {
		return figures{}, fmt.Errorf(`%w; print an object such as {"rps": 950, "p50_ms": 1.2, "p99_ms": 8.5, "errors": 0}`, problem)
	}
	return *found, found.check()
}

// objects yields each outermost object in text, valid or not.
func objects(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for {
			start := objectStart.FindStringIndex(text)
			if start == nil {
				return
			}
			text = text[start[0]:]
			length := objectLength(text)
			if !yield(text[:length]) {
				return
			}
			text = text[length:]
		}
	}
}

// objectLength finds the brace that closes the one that text starts with.
func objectLength(text string) int {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"' || quoted && c == '\n': // no string goes on past its line
			quoted = !quoted
		case !quoted && c == '{':
			depth++
		case !quoted && c == '}':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// loadTime returns how long a tool applied its load, which is at most as long as
// it ran. If the tool does not say, it is the time that was asked for.
func (f figures) loadTime(asked, ran time.Duration) time.Duration {
	seconds := asked.Seconds()
	switch {
	case f.ElapsedS > 0:
		seconds = f.ElapsedS
	case f.Requests != nil && f.RPS != nil && *f.RPS > 0 && *f.Requests > 0 && *cmp.Or(f.Errors, new(0.0)) == 0:
		seconds = *f.Requests / *f.RPS
	}
	return time.Duration(min(seconds, ran.Seconds()) * float64(time.Second))
}

// withTimeouts adds to the latencies the requests that timed out, which wrk and
// hey leave out. The other percentiles move up to make room for them.
func (f figures) withTimeouts(timeout time.Duration) figures {
	if f.Timeouts == nil || *f.Timeouts == 0 || f.Requests == nil || f.Errors == nil {
		return f
	}
	answered := max(0, *f.Requests-*f.Errors)
	share := answered / (answered + *f.Timeouts)
	fields := []struct {
		percentile float64
		ms         **float64
	}{{50, &f.P50Ms}, {90, &f.P90Ms}, {99, &f.P99Ms}, {99.9, &f.P999Ms}, {100, &f.MaxMs}}
	var known []results.Point
	for _, field := range fields {
		if *field.ms != nil {
			known = append(known, results.Point{Percentile: field.percentile * share, Ms: **field.ms})
		}
	}
	for _, field := range fields {
		next := slices.IndexFunc(known, func(p results.Point) bool { return p.Percentile >= field.percentile })
		switch {
		case field.percentile > 100*share:
			*field.ms = new(timeout.Seconds() * 1000)
		case *field.ms != nil && next > 0:
			low, high := known[next-1], known[next]
			*field.ms = new(low.Ms + (high.Ms-low.Ms)*(field.percentile-low.Percentile)/(high.Percentile-low.Percentile))
		}
	}
	return f
}

func (f figures) check() error {
	for _, x := range []*float64{f.RPS, f.P50Ms, f.P90Ms, f.P99Ms, f.P999Ms, f.MaxMs, &f.ElapsedS} {
		if x != nil && !(*x >= 0 && *x <= results.MaxFigure) {
			return fmt.Errorf("%v is not a possible rate or latency", *x)
		}
	}
	for _, n := range []*float64{f.Requests, f.Errors, f.Timeouts, &f.Redirects} {
		if n != nil && !(*n >= 0 && *n <= results.MaxFigure && *n == math.Trunc(*n)) {
			return fmt.Errorf("%v is not a possible count of requests", *n)
		}
	}
	return nil
}

func toInt64(count *float64) *int64 {
	if count == nil {
		return nil
	}
	return new(int64(*count))
}
