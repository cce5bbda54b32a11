package ecstask

import (
	"context"
	"fmt"
	"io"
	"math/rand"
	"net/http"
	"time"
)

// maxReply is far above a task of ten containers, which is about 30 KiB.
const maxReply = 1 << 20

// fetch gets url, and retries while the agent is busy or failing.
func fetch(ctx context.Context, url string) ([]byte, error) {
	// A transport of our own has no proxy, and leaves no connection behind.
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxReply}
	defer transport.CloseIdleConnections()

	var refusal error
	for pause := 25 * time.Millisecond; ; pause *= 2 {
		body, retry, err := get(ctx, transport, url)
		if !retry {
			if err != nil && ctx.Err() != nil && refusal != nil {
				err = refusal // says more than the deadline does
			}
			return body, err
		}
		refusal = err
		// The rate limit is the host's, so tasks that start together must not retry together.
		timer := time.NewTimer(pause/2 + time.Duration(rand.Int63n(int64(pause))))
		select {
		case <-timer.C:
		case <-ctx.Done():
			timer.Stop()
			return nil, fmt.Errorf("%w, until %w", err, ctx.Err())
		}
	}
}

// get makes one request. Using the transport directly follows no redirect.
func get(ctx context.Context, transport http.RoundTripper, url string) (body []byte, retry bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, false, err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, false, fmt.Errorf("get %s: %w", url, err)
	}
	defer response.Body.Close()
	if code := response.StatusCode; code != http.StatusOK {
		return nil, code == http.StatusTooManyRequests || code >= 500, fmt.Errorf("get %s: status %d", url, code)
	}
	body, err = io.ReadAll(io.LimitReader(response.Body, maxReply+1))
	if err == nil && len(body) > maxReply {
		err = fmt.Errorf("the reply is larger than %d MiB", maxReply>>20)
	}
	if err != nil {
		return nil, false, fmt.Errorf("get %s: %w", url, err)
	}
	return body, false, nil
}
