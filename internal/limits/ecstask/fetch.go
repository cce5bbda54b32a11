package ecstask

import (
	"context"
	"fmt"
	"io"
	"math/rand"
	"net/http"
	"time"
)

// maxReply is the largest reply that is read. One for a task of ten containers is about
// 30 KiB.
const maxReply = 1 << 20

// fetch gets url, and retries for as long as the endpoint answers 429 or 5xx.
func fetch(ctx context.Context, url string) ([]byte, error) {
	// Unlike the default transport, this one uses no proxy and leaves no connection open.
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxReply}
	defer transport.CloseIdleConnections()

	var lastErr error
	for pause := 25 * time.Millisecond; ; pause *= 2 {
		body, retry, err := get(ctx, transport, url)
		if !retry {
			if err != nil && ctx.Err() != nil && lastErr != nil {
				err = lastErr // more useful than "deadline exceeded"
			}
			return body, err
		}
		lastErr = err
		// All tasks on a host share one rate limit, so the pause is random to keep them from
		// retrying together.
		timer := time.NewTimer(pause/2 + time.Duration(rand.Int63n(int64(pause))))
		select {
		case <-timer.C:
		case <-ctx.Done():
			timer.Stop()
			return nil, fmt.Errorf("%w, until %w", err, ctx.Err())
		}
	}
}

// get makes one request. It uses the transport directly, so that redirects are not
// followed.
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
