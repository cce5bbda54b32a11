package kube

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// Response is a pod's whole answer to an HTTP request.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Request is an HTTP request to a server on a pod's loopback interface.
type Request struct {
	Method string
	Port   int
	Path   string
	Body   []byte
	Limit  int64 // the most bytes of an answer
}

// ErrNoForward is matched by the error of a request that was never sent.
var ErrNoForward = errors.New("cannot open a port-forward")

// Send sends a request through a port-forward. It opens no local port.
func (c *Cluster) Send(ctx context.Context, pod Ref, r Request) (*Response, error) {
	type result struct {
		response *Response
		err      error
	}
	done := make(chan result, 1)
	go func() { // some steps of client-go's dialers ignore the context
		response, err := c.forward(ctx, pod, r)
		done <- result{response, err}
	}()
	select {
	case r := <-done:
		return r.response, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Cluster) forward(ctx context.Context, pod Ref, r Request) (*Response, error) {
	conn, err := c.dial(ctx, pod)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoForward, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	// One forwarded connection is a pair of streams: one for the node's errors, and one for the data.
	open := func(streamType string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, streamType)
		headers.Set(corev1.PortHeader, strconv.Itoa(r.Port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return conn.CreateStream(headers)
	}
	errorStream, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, err
	}
	errorStream.Close() // this closes only our side, so we can still read
	errorText := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(errorStream, 4<<10))
		errorText <- text
	}()
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return nil, err
	}

	limited := &io.LimitedReader{R: data, N: r.Limit + 1}
	response, err := r.exchange(data, limited)
	if limited.N == 0 {
		return nil, fmt.Errorf("its answer is larger than %d MiB", r.Limit>>20)
	}
	if err != nil {
		_ = data.Reset() // unread data would block the error stream
		if text := <-errorText; len(text) > 0 {
			return nil, errors.New(strings.TrimSpace(string(text)))
		}
	}
	return response, err
}

func (r Request) exchange(w io.Writer, answer io.Reader) (*Response, error) {
	request, err := http.NewRequest(r.Method, fmt.Sprintf("http://127.0.0.1:%d%s", r.Port, r.Path), bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	request.Close = true
	if err := request.Write(w); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(answer), request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	return &Response{response.StatusCode, response.Header, body}, nil
}

// dial tries WebSockets and then SPDY, as kubectl does: some proxies pass only
// the first, and older API servers only the second.
func (c *Cluster) dial(ctx context.Context, pod Ref) (httpstream.Connection, error) {
	url := c.Core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	config := rest.CopyConfig(c.config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return withContext{ctx, next} })
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	conn, _, err := portforward.NewFallbackDialerForStreaming(websocket, plain, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	return conn, err
}

// withContext gives a context to the dialers' requests, which have none.
type withContext struct {
	ctx  context.Context
	next http.RoundTripper
}

func (w withContext) RoundTrip(r *http.Request) (*http.Response, error) {
	return w.next.RoundTrip(r.WithContext(w.ctx))
}
