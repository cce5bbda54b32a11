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
	// refusalPatience is how long a server may go on answering with an error
	// other than "not yet" before it is taken at its word.
	refusalPatience = 3 * time.Second
	// probeGap is the longest pause between two probes.
	probeGap = 100 * time.Millisecond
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
// as a POST, is never sent: a GET goes in its place, and any answer but "not yet"
// will do.
func AwaitReady(ctx context.Context, t Target, patience time.Duration) error {
	standIn := !t.changesNothing()
	if standIn {
		t.Method, t.Body = http.MethodGet, nil
	}
	start := time.Now()
	deadline := start.Add(patience)
	var cause error
	for refusingSince := start; time.Now().Before(deadline) && time.Since(refusingSince) < refusalPatience; {
		tried := time.Now()
		_, err := ask(ctx, t, tried.Add(min(deadline.Sub(tried), cmp.Or(t.Timeout, patience))))
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil || standIn && isRefusal(err):
			return nil
		case untrusted:
			return fmt.Errorf("%s: %w; name its authority in SSL_CERT_FILE, or pass --insecure", t.bareURL(), err)
		case !isTimeout(err):
			cause = err
		case cause == nil || time.Since(tried) > probeGap: // a shorter try was only cut off by the deadline
			cause = describeTimeout(err)
		}
		if !isRefusal(err) {
			refusingSince = time.Now()
		}
		time.Sleep(min(2*time.Millisecond+time.Since(start)/10, probeGap))
	}
	if isRefusal(cause) {
		return fmt.Errorf("the server answers %s with %w; check the URL, the method and the headers, or name a health check with --ready-url", t.bareURL(), cause)
	}
	return fmt.Errorf("the server was not ready at %s after %v (%w); check that it listens and answers there, or raise --ready-timeout", t.bareURL(), patience, cause)
}

func describeTimeout(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return errors.New("no connection could be made in time")
	}
	return errors.New("it takes the request, but does not finish an answer")
}

func isRefusal(err error) bool {
	status, ok := errors.AsType[statusError](err)
	return ok && (status < http.StatusBadGateway || status > http.StatusGatewayTimeout)
}

// ask sends one request on a connection of its own.
func ask(ctx context.Context, t Target, deadline time.Time) (status int, err error) {
	if t.URL.Scheme == "tcp" {
		return 0, connect(ctx, t.URL, deadline)
	}
	req, err := newRequest(t)
	if err != nil {
		return 0, err
	}
	var c conn
	defer c.close()
	return c.do(ctx, req, time.Now(), deadline)
}
