package load

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

// maxJoinedBody is the largest body that is sent in one write with its headers. Larger
// ones are not copied, since many requests may share one.
const maxJoinedBody = 16 << 10

// A request is built once. For HTTP/1.1 it is sent as bytes, which with one goroutine a
// connection costs a fraction of what net/http's client does.
type request struct {
	http        *http.Request // without its body
	body        []byte
	start, rest []byte // of its bytes in HTTP/1.1
	address     string
	tls         *tls.Config
}

func newRequest(t Target) (*request, error) {
	req, err := http.NewRequest(t.Method, t.bareURL(), nil)
	if err != nil {
		return nil, err
	}
	req.Header = t.header()
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	if _, ok := req.Header["User-Agent"]; !ok {
		req.Header.Set("User-Agent", "fitprocs")
	}
	r := &request{http: req, body: t.Body, address: Address(t.URL)}
	if t.URL.Scheme == "https" {
		r.tls = &tls.Config{ServerName: (&url.URL{Host: req.Host}).Hostname(), InsecureSkipVerify: t.Insecure}
	}
	var headers headerWriter
	if err := r.withBody(context.Background()).Write(&headers); err != nil {
		return nil, err
	}
	r.start, r.rest = headers.text, t.Body
	if len(t.Body) <= maxJoinedBody {
		r.start, r.rest = append(r.start, t.Body...), nil
	}
	return r, nil
}

// withBody returns a request that net/http can send once.
func (r *request) withBody(ctx context.Context) *http.Request {
	req := r.http.WithContext(ctx)
	if len(r.body) > 0 {
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(r.body)), int64(len(r.body))
	}
	return req
}

// A headerWriter keeps a request up to its body.
type headerWriter struct{ text []byte }

func (w *headerWriter) Write(p []byte) (int, error) {
	end := []byte("\r\n\r\n")
	if !bytes.HasSuffix(w.text, end) {
		w.text = append(w.text, p...)
		if i := bytes.Index(w.text, end); i >= 0 {
			w.text = w.text[:i+len(end)]
		}
	}
	return len(p), nil
}

// A conn carries one request at a time, and dials when it must. It never sends a request
// twice, since the server may have acted on it.
type conn interface {
	// do sends a request and reads its whole answer, whose status is 0 if there was none.
	do(ctx context.Context, req *request, now, deadline time.Time) (status int, err error)
	close()
}

func newConn(t Target) conn {
	if t.HTTP2 {
		return &http2Conn{}
	}
	return &http1Conn{}
}

// answered returns the outcome of a request that has got a whole answer.
func answered(status int) (int, error) {
	if status >= http.StatusBadRequest {
		return status, statusError(status)
	}
	return status, nil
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
