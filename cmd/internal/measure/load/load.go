// Package load puts a server under load and reports what its clients saw:
// with a generator of its own, with wrk or hey, or with any command.
package load

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// Target is the request to send.
type Target struct {
	URL    *url.URL
	Method string
	Header http.Header
	Body   []byte
	// DefaultType is the Content-Type, unless Header has one.
	DefaultType string
	Timeout     time.Duration
	Insecure    bool    // accept any TLS certificate
	HTTP2       bool    // in place of HTTP/1.1
	Weight      float64 // its share of a load that has several
}

// The generators.
const (
	DriverBuiltin = "builtin"
	DriverWrk     = "wrk"
	DriverHey     = "hey"
	DriverCommand = "command"
)

// Job is one load in one run.
type Job struct {
	// Driver names the generator, and Command is DriverCommand's.
	Driver, Command string
	// Targets are the requests to send, all to one address and with one time-out. Only the
	// built-in generator takes several. A command may do without the URL.
	Targets []Target
	// Call, if it is not nil, is what the built-in generator does in place of sending a
	// request, for a protocol that it does not speak.
	Call func(context.Context) error `json:"-"`
	Spec results.LoadSpec
	// Seed fixes the arrival times at a fixed rate.
	Seed uint64
}

// A Driver applies a job to one start of a server. The server is loaded only
// during a call of Apply.
type Driver interface {
	// Apply loads the server for d, and adds what it saw to the figures. It returns
	// how long the load lasted, without the time that a tool took to start.
	Apply(ctx context.Context, d time.Duration) (time.Duration, error)
	// Reset forgets the figures, after a warm-up.
	Reset()
	// Report fills in the request figures of a run that has none yet.
	Report(run *results.Run)
	// Close closes any connections.
	Close()
}

// NewDriver returns the generator that job names.
func NewDriver(job Job) (Driver, error) {
	switch job.Driver {
	case DriverWrk:
		return wrkDriver(job), nil
	case DriverHey:
		return heyDriver(job), nil
	case DriverCommand:
		return commandDriver(job), nil
	}
	return builtinDriver(job)
}

// isReadOnly reports whether the request is one that is safe to repeat.
func (t Target) isReadOnly() bool {
	return t.Method == http.MethodGet || t.Method == http.MethodHead
}

// header returns the headers to send, with the URL's credentials among them.
func (t Target) header() http.Header {
	req := http.Request{Header: http.Header{}}
	for name, values := range t.Header {
		req.Header[name] = values
	}
	if t.DefaultType != "" && len(t.Body) > 0 && req.Header.Get("Content-Type") == "" {
		req.Header.Set("Content-Type", t.DefaultType)
	}
	if user := t.URL.User; user != nil && req.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	return req.Header
}

// WithoutUser returns the same request with the URL's credentials in a header,
// where they survive JSON.
func (t Target) WithoutUser() Target {
	u := *t.URL
	u.User = nil
	t.Header = t.header()
	t.URL = &u
	return t
}

// bareURL is the URL without credentials.
func (t Target) bareURL() string {
	u := *t.URL
	u.User = nil
	if u.Path == "" && u.Scheme != "tcp" {
		u.Path = "/" // without one, wrk drops the query
	}
	return u.String()
}
