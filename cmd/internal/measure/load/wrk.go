package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
)

// wrkReport prints the figures as a load command would. wrk counts an answer
// that came late, or with a bad status, among its requests.
const wrkReport = `
done = function(summary, latency)
  local e = summary.errors
  local lost = e.connect + e.read + e.write
  local cause = e.status > 0 and "status 400 or above" or lost > 0 and "socket error" or e.timeout > 0 and "timeout" or ""
  local function ms(p) return latency:percentile(p) / 1000 end
  io.write(string.format('\n{"rps": %f, "p50_ms": %f, "p90_ms": %f, "p99_ms": %f, "p999_ms": %f, "max_ms": %f, ' ..
    '"requests": %d, "errors": %d, "timeouts": %d, "first_error": "%s", "elapsed_s": %f}\n',
    math.max(0, summary.requests - e.status - e.timeout) / summary.duration * 1e6,
    ms(50), ms(90), ms(99), ms(99.9), latency.max / 1000,
    summary.requests + lost, lost + e.status + e.timeout, e.timeout, cause, summary.duration / 1e6))
end
`

// wrkDriver returns a driver that applies full load with wrk.
func wrkDriver(job Job) Driver {
	t := job.Targets[0]
	program := func(dir string, d time.Duration) (process.Tool, error) {
		var script bytes.Buffer
		fmt.Fprintf(&script, "wrk.method = %s\n", luaString(t.Method))
		if len(t.Body) > 0 {
			fmt.Fprintf(&script, "wrk.body = %s\n", luaString(string(t.Body)))
		}
		for name, values := range t.header() {
			fmt.Fprintf(&script, "wrk.headers[%s] = %s\n", luaString(name), luaString(strings.Join(values, ", ")))
		}
		script.WriteString(wrkReport)
		path, err := writePrivate(dir, "report.lua", &script)
		return process.Tool{Args: []string{
			"wrk", "--threads", strconv.Itoa(wrkThreads(job.Spec.Connections, runtime.GOMAXPROCS(0))),
			"--connections", strconv.Itoa(job.Spec.Connections),
			"--duration", wholeSeconds(d), "--timeout", wholeSeconds(t.Timeout), "--script", path, t.bareURL(),
		}}, err
	}
	var redirects bool
	// wrk cannot tell what it is sent, so one request finds that out, and all are taken to
	// be answered like it.
	probe := func(ctx context.Context) error {
		req, err := newRequest(t)
		if err != nil {
			return err
		}
		var c http1Conn
		defer c.close()
		status, _ := c.do(ctx, req, time.Now(), time.Now().Add(t.Timeout))
		redirects = isRedirect(status) && t.isReadOnly() // the first of other requests may be answered unlike the rest
		if c.sawInterim {
			return errors.New("the server sends an interim answer, such as 103 Early Hints, which wrk would count as a whole one; leave out --driver")
		}
		return nil
	}
	parse := func(stdout string) (figures, error) {
		f, err := parseJSON(stdout)
		if redirects && f.Requests != nil {
			f.Redirects = *f.Requests
		}
		return f.withTimeouts(t.Timeout), err
	}
	return &external{name: "wrk", job: job, probe: probe, program: program, parse: parse}
}

// wrkThreads picks a divisor of connections, since wrk drops the remainder.
func wrkThreads(connections, cores int) int {
	threads := max(1, cores/2)
	for connections%threads != 0 {
		threads--
	}
	return threads
}

// luaString escapes every byte, so that no text can become code.
func luaString(s string) string {
	quoted := []byte{'"'}
	for _, b := range []byte(s) {
		quoted = strconv.AppendInt(append(quoted, '\\'), int64(b), 10)
	}
	return string(append(quoted, '"'))
}
