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
	// staleAfter is how long a connection must have been idle for its loss to
	// be put down to the server's keep-alive limit, and not counted as an error.
	staleAfter = 500 * time.Millisecond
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
	var wire bytes.Buffer
	if err := req.Write(&wire); err != nil {
		return nil, err
	}
	r := &request{bytes: wire.Bytes(), http: req, address: Address(t.URL)}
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
	req      *request // the last one
	net      net.Conn
	wire     io.ReadWriter
	limit    io.LimitedReader
	reader   *bufio.Reader
	lastUsed time.Time
	unwatch  func() bool
	last     answer
}

// An answer is what matters of a response.
type answer struct {
	status int
	closes bool
	// head and size are set where the head alone fixes the whole size. Most
	// servers repeat a head for a second at a time, and it need not be parsed again.
	head []byte
	size int
}

// do sends a request and reads its whole answer, whose status is 0 if there was
// none. The ctx of the call that dials closes the connection when it ends.
func (c *conn) do(ctx context.Context, req *request, now, deadline time.Time) (status int, err error) {
	if req != c.req {
		c.req, c.last.head = req, c.last.head[:0] // after HEAD, the same head has no body
	}
	stale := c.net != nil && now.Sub(c.lastUsed) > staleAfter
	c.lastUsed = now
	err = c.send(ctx, deadline)
	if err != nil && stale && !isTimeout(err) {
		c.close()
		err = c.send(ctx, deadline)
	}
	if err == nil {
		err = c.receive()
	}
	// Bytes beyond the answer would pass for the next one.
	if err != nil || c.last.closes || c.reader.Buffered() > 0 {
		c.close()
	}
	switch {
	case err != nil:
		return 0, err
	case c.last.status >= http.StatusBadRequest:
		return c.last.status, statusError(c.last.status)
	}
	return c.last.status, nil
}

// send writes the request and waits for the first byte of the answer.
func (c *conn) send(ctx context.Context, deadline time.Time) error {
	if c.net == nil {
		if err := c.dial(ctx, deadline); err != nil {
			return err
		}
	}
	if err := c.net.SetDeadline(deadline); err != nil {
		return err
	}
	if _, err := c.wire.Write(c.req.bytes); err != nil {
		return err
	}
	c.limit.N = maxHeaderBytes
	_, err := c.reader.Peek(1)
	if errors.Is(err, io.EOF) {
		return errors.New("the server closed the connection without an answer")
	}
	return err
}

// receive reads a response to its end, into c.last.
func (c *conn) receive() error {
	buffered, _ := c.reader.Peek(c.reader.Buffered())
	if len(c.last.head) > 0 && bytes.HasPrefix(buffered, c.last.head) {
		c.limit.N = math.MaxInt64
		_, err := c.reader.Discard(c.last.size)
		return err
	}
	head := c.last.head[:0]
	if end := bytes.Index(buffered, []byte("\r\n\r\n")); end >= 0 && bytes.Count(buffered[:end], []byte("\n")) == bytes.Count(buffered[:end], []byte("\r\n")) {
		head = append(head, buffered[:end+4]...)
	}
	c.last = answer{}
	for {
		resp, err := http.ReadResponse(c.reader, c.req.http)
		if err != nil {
			return err
		}
		if resp.StatusCode/100 == 1 { // interim: the answer is still to come
			head = nil
			continue
		}
		c.limit.N = math.MaxInt64
		n, err := io.Copy(io.Discard, resp.Body)
		c.last = answer{status: resp.StatusCode, closes: resp.Close}
		if err == nil && !resp.Close && resp.TransferEncoding == nil && n <= maxHeaderBytes {
			c.last.head, c.last.size = head, len(head)+int(n)
		}
		return cmp.Or(err, resp.Body.Close())
	}
}

func (c *conn) dial(ctx context.Context, deadline time.Time) error {
	dialer := net.Dialer{Deadline: deadline}
	raw, err := dialer.DialContext(ctx, "tcp", c.req.address)
	if err != nil {
		return err
	}
	c.unwatch = context.AfterFunc(ctx, func() { _ = raw.Close() })
	c.net = raw
	if c.req.tls != nil {
		c.net = tls.Client(raw, c.req.tls)
	}
	c.wire = newWire(c.net)
	c.limit.R = c.wire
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
