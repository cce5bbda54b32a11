package load

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	// errorStatusTimeout is how long a starting server may keep answering with an
	// error status before AwaitReady gives up. It does not apply to 502, 503 and 504,
	// which mean that the server is not ready yet.
	errorStatusTimeout = 3 * time.Second
	// maxProbeInterval is the longest pause between two probes.
	maxProbeInterval = 100 * time.Millisecond
)

// Listening reports whether anything accepts connections at u's address.
func Listening(ctx context.Context, u *url.URL) bool {
	return connect(ctx, u, time.Now().Add(time.Second)) == nil
}

func connect(ctx context.Context, u *url.URL, deadline time.Time) error {
	dialer := net.Dialer{Deadline: deadline}
	c, err := dialer.DialContext(ctx, "tcp", Address(u))
	if err != nil {
		return err
	}
	return c.Close()
}

// AwaitReady waits until the target answers with a status below 400 or, for a
// tcp:// URL, accepts a connection. A request that could change something, such
// as a POST, is never sent: a GET goes in its place, and any status but 502, 503
// and 504 counts as ready.
func AwaitReady(ctx context.Context, t Target, timeout time.Duration) error {
	substituted := !t.isReadOnly()
	if substituted {
		t.Method, t.Body = http.MethodGet, nil
	}
	start := time.Now()
	deadline := start.Add(timeout)
	var cause error
	for errorsSince := start; time.Now().Before(deadline) && time.Since(errorsSince) < errorStatusTimeout; {
		tried := time.Now()
		_, err := sendOnce(ctx, t, tried.Add(min(deadline.Sub(tried), cmp.Or(t.Timeout, timeout))))
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil || substituted && isErrorStatus(err):
			return nil
		case errors.Is(err, errNotHTTP2):
			return fmt.Errorf("%s: %w; leave out --http2", t.bareURL(), err)
		case untrusted:
			return fmt.Errorf("%s: %w; set SSL_CERT_FILE to the certificate of its authority, or pass --insecure", t.bareURL(), err)
		case !isTimeout(err):
			cause = err
		case cause == nil || time.Since(tried) > maxProbeInterval: // a shorter try was only cut off by the deadline
			cause = describeTimeout(err)
		}
		if !isErrorStatus(err) {
			errorsSince = time.Now()
		}
		time.Sleep(min(2*time.Millisecond+time.Since(start)/10, maxProbeInterval))
	}
	if isErrorStatus(cause) {
		return fmt.Errorf("the server answers %s with %w; check the URL, the method and the headers, or name a health check with --ready-url", t.bareURL(), cause)
	}
	where := "there"
	if t.HTTP2 {
		where = "there in HTTP/2"
	}
	return fmt.Errorf("the server was not ready at %s after %v (%w); check that it listens and answers %s, or raise --ready-timeout", t.bareURL(), timeout, cause, where)
}

func describeTimeout(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return errors.New("no connection could be made in time")
	}
	return errors.New("it accepts the request, but does not finish an answer")
}

func isErrorStatus(err error) bool {
	status, ok := errors.AsType[statusError](err)
	return ok && (status < http.StatusBadGateway || status > http.StatusGatewayTimeout)
}

// sendOnce sends one request on a connection of its own.
func sendOnce(ctx context.Context, t Target, deadline time.Time) (status int, err error) {
	if t.URL.Scheme == "tcp" {
		return 0, connect(ctx, t.URL, deadline)
	}
	req, err := newRequest(t)
	if err != nil {
		return 0, err
	}
	c := newConn(t)
	defer c.close()
	return c.do(ctx, req, time.Now(), deadline)
}
