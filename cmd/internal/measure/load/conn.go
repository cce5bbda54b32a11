package load

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	maxHeaderBytes = 1 << 20
	// A connection that has been idle for longer is checked before its next request. At
	// full load none is, which saves a system call for each request.
	briefIdle = 100 * time.Microsecond
)

// A request is built once and sent as bytes. With one goroutine a connection,
// that costs a fraction of what net/http's client does.
type request struct {
	bytes   []byte
	http    *http.Request
	address string
	tls     *tls.Config
}

func newRequest(t Target) (*request, error) {
	req, err := http.NewRequest(t.Method, t.bareURL(), bytes.NewReader(t.Body))
	if err != nil {
		return nil, err
	}
	req.Header = t.header()
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	if _, ok := req.Header["User-Agent"]; !ok {
		req.Header.Set("User-Agent", "fitprocs")
	}
	var stream bytes.Buffer
	if err := req.Write(&stream); err != nil {
		return nil, err
	}
	r := &request{bytes: stream.Bytes(), http: req, address: Address(t.URL)}
	if t.URL.Scheme == "https" {
		name := (&url.URL{Host: req.Host}).Hostname()
		r.tls = &tls.Config{ServerName: name, InsecureSkipVerify: t.Insecure, NextProtos: []string{"http/1.1"}}
	}
	return r, nil
}

// Address returns the host and port of u.
func Address(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

// statusError is an answer of 400 or above.
type statusError int

func (s statusError) Error() string { return fmt.Sprintf("status %d", int(s)) }

func isRedirect(status int) bool { return status/100 == 3 && status != http.StatusNotModified }

func isTimeout(err error) bool {
	netErr, ok := errors.AsType[net.Error](err)
	return ok && netErr.Timeout()
}

// A conn is a keep-alive HTTP/1.1 connection that dials when it must.
type conn struct {
	tcp       net.Conn
	net       net.Conn // tcp, or TLS over it
	stream    io.ReadWriter
	limit     io.LimitedReader
	reader    *bufio.Reader
	idleSince time.Time
	unwatch   func() bool
}

// do sends a request and reads its whole answer, whose status is 0 if there was
// none. A request is never sent twice, since the server may have acted on it.
// The ctx of the call that dials closes the connection when it ends.
func (c *conn) do(ctx context.Context, req *request, now, deadline time.Time) (status int, err error) {
	if c.net != nil && now.Sub(c.idleSince) > briefIdle && hasInput(c.tcp) {
		c.close() // the server has closed it, or has said that it will
	}
	err = c.send(ctx, req, deadline)
	var resp *http.Response
	if err == nil {
		resp, err = c.receive(req) //nolint:bodyclose // receive reads and closes the body
	}
	c.idleSince = time.Now()
	// Any bytes after the answer would be mistaken for the next answer.
	if err != nil || resp.Close || c.reader.Buffered() > 0 {
		c.close()
	}
	switch {
	case err != nil:
		return 0, err
	case resp.StatusCode >= http.StatusBadRequest:
		return resp.StatusCode, statusError(resp.StatusCode)
	}
	return resp.StatusCode, nil
}

// send writes the request and waits for the first byte of the answer.
func (c *conn) send(ctx context.Context, req *request, deadline time.Time) error {
	if c.net == nil {
		if err := c.dial(ctx, req, deadline); err != nil {
			return err
		}
	}
	if err := c.net.SetDeadline(deadline); err != nil {
		return err
	}
	if _, err := c.stream.Write(req.bytes); err != nil {
		return err
	}
	c.limit.N = maxHeaderBytes
	_, err := c.reader.Peek(1)
	if errors.Is(err, io.EOF) {
		return errors.New("the server closed the connection without an answer")
	}
	return err
}

// receive reads the response to req, and discards its body.
func (c *conn) receive(req *request) (*http.Response, error) {
	for {
		resp, err := http.ReadResponse(c.reader, req.http)
		if err != nil {
			return nil, err
		}
		if resp.StatusCode/100 == 1 { // interim: the answer is still to come
			continue
		}
		c.limit.N = math.MaxInt64
		_, err = io.Copy(io.Discard, resp.Body)
		return resp, cmp.Or(err, resp.Body.Close())
	}
}

func (c *conn) dial(ctx context.Context, req *request, deadline time.Time) error {
	dialer := net.Dialer{Deadline: deadline}
	raw, err := dialer.DialContext(ctx, "tcp", req.address)
	if err != nil {
		return err
	}
	c.unwatch = context.AfterFunc(ctx, func() { _ = raw.Close() })
	c.tcp, c.net = raw, raw
	if req.tls != nil {
		c.net = tls.Client(raw, req.tls)
	}
	c.stream = newStream(c.net)
	c.limit.R = c.stream
	c.reader = bufio.NewReaderSize(&c.limit, 16<<10)
	return nil
}

func (c *conn) close() {
	if c.net != nil {
		c.unwatch()
		_ = c.net.Close()
		c.net = nil
	}
}
