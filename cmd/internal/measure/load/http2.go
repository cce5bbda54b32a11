package load

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

var errNotHTTP2 = errors.New("the server does not speak HTTP/2")

// An http2Conn uses net/http's single connection, and not its pool, which would send a
// request again. Without TLS it speaks HTTP/2 from the first byte.
type http2Conn struct{ client *http.ClientConn }

func (c *http2Conn) do(ctx context.Context, req *request, _, deadline time.Time) (int, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if c.client != nil && c.client.Reserve() != nil {
		c.close() // the server has closed it, or has said that it will
	}
	if c.client == nil {
		if err := c.dial(ctx, req); err != nil {
			return 0, err
		}
	}
	resp, err := c.client.RoundTrip(req.withBody(ctx))
	if err != nil {
		return 0, err
	}
	_, err = io.Copy(io.Discard, resp.Body)
	if err := cmp.Or(err, resp.Body.Close()); err != nil {
		return 0, err
	}
	if resp.ProtoMajor != 2 {
		return 0, errNotHTTP2
	}
	return answered(resp.StatusCode)
}

func (c *http2Conn) dial(ctx context.Context, req *request) (err error) {
	transport := &http.Transport{Protocols: new(http.Protocols), TLSClientConfig: req.tls.Clone(), DisableCompression: true}
	transport.Protocols.SetHTTP2(true)
	transport.Protocols.SetUnencryptedHTTP2(true)
	c.client, err = transport.NewClientConn(ctx, req.http.URL.Scheme, req.address)
	return err
}

func (c *http2Conn) close() {
	if c.client != nil {
		_ = c.client.Close()
		c.client = nil
	}
}
