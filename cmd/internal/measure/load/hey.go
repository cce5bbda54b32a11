package load

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
)

// heyDriver returns a driver that applies full load with hey.
func heyDriver(job Job) Driver {
	t := job.Targets[0]
	program := func(dir string, d time.Duration) (process.Tool, error) {
		body, err := writePrivate(dir, "body", bytes.NewBuffer(t.Body))
		args := []string{
			"hey", "-z", d.String(), "-c", strconv.Itoa(job.Spec.Connections), "-t", wholeSeconds(t.Timeout),
			"-m", t.Method, "-D", body, "-disable-compression", "-disable-redirects",
		}
		for name, values := range t.header() {
			if name == "Host" {
				args = append(args, "-host", values[0])
			} else {
				args = append(args, "-H", name+": "+strings.Join(values, ", "))
			}
		}
		return process.Tool{Args: append(args, t.bareURL())}, err
	}
	parse := func(stdout string) (figures, error) {
		f, err := parseHey(stdout)
		return f.withTimeouts(t.Timeout), err
	}
	return &external{name: "hey", job: job, program: program, parse: parse}
}

// parseHey reads hey's summary, which has no p99.9. Its CSV would, but leaves
// out the requests that failed.
//
//	Summary:
//	  Total:	2.0021 secs
//	  Requests/sec:	812.3
//	Latency distribution:
//	  50% in 0.0012 secs
//	Status code distribution:
//	  [200]	1620 responses
//	Error distribution:
//	  [6]	Get "http://…": EOF
func parseHey(stdout string) (figures, error) {
	f := figures{Requests: new(0.0), Errors: new(0.0), Timeouts: new(0.0)}
	percentiles := map[int64]**float64{50: &f.P50Ms, 90: &f.P90Ms, 99: &f.P99Ms}
	var inErrors bool
	var answered, refused float64
	for line := range strings.Lines(strings.ReplaceAll(stdout, "%%", "%")) {
		line = strings.TrimSpace(line)
		scan := func(format string, into ...any) bool {
			_, err := fmt.Sscanf(line, format, into...)
			return err == nil
		}
		var n int64
		var x, count float64
		switch {
		case line == "Error distribution:":
			inErrors = true
		case inErrors && scan("[%f]", &count):
			_, cause, _ := strings.Cut(line, "]")
			*f.Requests += count
			*f.Errors += count
			f.FirstError = cmp.Or(f.FirstError, strings.TrimSpace(cause))
			if strings.Contains(strings.ToLower(cause), "timeout") {
				*f.Timeouts += count
			}
		case scan("[%d] %f responses", &n, &count):
			answered += count
			if isRedirect(int(n)) {
				f.Redirects += count
			}
			if n >= http.StatusBadRequest {
				refused += count
				f.FirstError = cmp.Or(f.FirstError, statusError(n).Error())
			}
		case scan("%d%% in %f secs", &n, &x) && percentiles[n] != nil:
			*percentiles[n] = new(x * 1000)
		case scan("Slowest: %f", &x):
			f.MaxMs = new(x * 1000)
		case scan("Total: %f secs", &x):
			f.ElapsedS = x
		case scan("Requests/sec: %f", &x):
			f.RPS = new(x)
		}
	}
	if f.RPS == nil || !(f.ElapsedS > 0) {
		return figures{}, errors.New("it printed no summary; use --driver builtin")
	}
	*f.Requests += answered
	*f.Errors += refused
	// hey's rate counts failures. Its tables stop at a million answers, so the
	// rate is scaled, not worked out from them.
	if *f.Requests > 0 {
		*f.RPS *= 1 - *f.Errors / *f.Requests
	}
	return f, f.check()
}
