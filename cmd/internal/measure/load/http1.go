package load

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"time"
)

const (
	maxHeaderBytes = 1 << 20
	// A connection that has been idle for longer is checked before its next request. At
	// full load none is, which saves a system call for each request.
	briefIdle = 100 * time.Microsecond
)

// An http1Conn is a keep-alive connection. The ctx of the call that dials closes it when
// it ends.
type http1Conn struct {
	tcp        net.Conn
	net        net.Conn // tcp, or TLS over it
	stream     io.ReadWriter
	limit      io.LimitedReader
	reader     *bufio.Reader
	idleSince  time.Time
	sawInterim bool // an answer had a status from 100 to 199
	unwatch    func() bool
}

func (c *http1Conn) do(ctx context.Context, req *request, now, deadline time.Time) (status int, err error) {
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
	if err != nil {
		return 0, err
	}
	return answered(resp.StatusCode)
}

// send writes the request and waits for the first byte of the answer.
func (c *http1Conn) send(ctx context.Context, req *request, deadline time.Time) error {
	if c.net == nil {
		if err := c.dial(ctx, req, deadline); err != nil {
			return err
		}
	}
	if err := c.net.SetDeadline(deadline); err != nil {
		return err
	}
	last := req.start
	if req.rest != nil {
		if _, err := c.net.Write(req.start); err != nil {
			return err
		}
		last = req.rest
	}
	if _, err := c.stream.Write(last); err != nil {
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
func (c *http1Conn) receive(req *request) (*http.Response, error) {
	for {
		resp, err := http.ReadResponse(c.reader, req.http)
		if err != nil {
			return nil, err
		}
		if resp.StatusCode/100 == 1 { // interim: the answer is still to come
			c.sawInterim = true
			continue
		}
		c.limit.N = math.MaxInt64
		_, err = io.Copy(io.Discard, resp.Body)
		return resp, cmp.Or(err, resp.Body.Close())
	}
}

func (c *http1Conn) dial(ctx context.Context, req *request, deadline time.Time) error {
	dialer := net.Dialer{Deadline: deadline}
	raw, err := dialer.DialContext(ctx, "tcp", req.address)
	if err != nil {
		return err
	}
	c.unwatch = context.AfterFunc(ctx, func() { _ = raw.Close() })
	c.tcp, c.net = raw, raw
	if req.tls != nil {
		config := req.tls.Clone()
		config.NextProtos = []string{"http/1.1"}
		c.net = tls.Client(raw, config)
	}
	c.stream = newStream(c.net)
	c.limit.R = c.stream
	c.reader = bufio.NewReaderSize(&c.limit, 16<<10)
	return nil
}

func (c *http1Conn) close() {
	if c.net != nil {
		c.unwatch()
		_ = c.net.Close()
		c.net = nil
	}
}
