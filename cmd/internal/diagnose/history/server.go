package history

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
)

// Server is a Prometheus, or anything that has its query API.
type Server struct {
	URL       *url.URL // up to /api/v1
	Transport http.RoundTripper
	Header    http.Header
	// Name stands for the server in errors, and Denied says what to do if it refuses access.
	Name, Denied string
}

// requestTimeout is a little over Prometheus' own, whose refusal says more.
const requestTimeout = 150 * time.Second

// retryWaits are for a server that is busy or starting.
var retryWaits = []time.Duration{time.Second, 4 * time.Second, 15 * time.Second}

// httpClient adds to Prometheus' client our headers, retries, and errors that have the status.
type httpClient struct {
	api.Client
	header http.Header
}

func (s Server) connect() (v1.API, error) {
	client, err := api.NewClient(api.Config{Address: s.URL.String(), Client: &http.Client{
		Transport: sizeLimit{s.Transport}, Timeout: requestTimeout,
		// A redirect would lose the query, and could take the credentials elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	return v1.NewAPI(httpClient{client, s.Header}), err
}

// sizeLimit is for a URL that is not a Prometheus. No query of ours has an answer near that size.
type sizeLimit struct{ http.RoundTripper }

func (s sizeLimit) RoundTrip(request *http.Request) (*http.Response, error) {
	const mostBytes = 128 << 20
	response, err := s.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, mostBytes)
	}
	return response, err
}

func (c httpClient) Do(ctx context.Context, request *http.Request) (*http.Response, []byte, error) {
	for name, values := range c.header {
		request.Header[name] = values
	}
	for try := 0; ; try++ {
		response, body, err := c.Client.Do(ctx, request)
		if err != nil || response.StatusCode == http.StatusOK {
			return response, body, err
		}
		if r := (&refusal{response.StatusCode, reasonIn(response, body)}); !r.isBusy() || try == len(retryWaits) {
			return response, body, r
		}
		select {
		case <-time.After(retryWaits[try]):
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
		if request.GetBody != nil {
			request.Body, _ = request.GetBody() // it is a string
		}
	}
}

// A refusal is an answer with a status other than 200.
type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %.300s", r.status, http.StatusText(r.status), r.reason), ": ")
}

// isBusy reports whether the same query may be answered later. Prometheus also has 503 for one that took too long.
func (r *refusal) isBusy() bool {
	return r.status == http.StatusTooManyRequests || r.status == http.StatusBadGateway ||
		r.status == http.StatusServiceUnavailable && !strings.Contains(r.reason, "timed out")
}

func reasonIn(response *http.Response, body []byte) string {
	if to, err := response.Location(); err == nil {
		to.RawQuery = ""
		return "it redirects to " + to.Redacted()
	}
	var answer struct{ Error, Message string } // Prometheus' field, and the API server's
	if json.Unmarshal(body, &answer) == nil {
		return answer.Error + answer.Message
	}
	if strings.Contains(response.Header.Get("Content-Type"), "html") {
		return ""
	}
	return strings.Join(strings.Fields(string(body)), " ")
}

// mayBeTooLarge reports whether a smaller query might be answered. Prometheus, Thanos,
// Mimir and the proxies before them have no common status for their limits.
func mayBeTooLarge(err error) bool {
	var r *refusal
	return errors.As(err, &r) && !r.isBusy() && slices.Contains([]int{
		http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong, http.StatusUnprocessableEntity,
		http.StatusInternalServerError, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	}, r.status)
}

// errIfPartial turns warnings into an error. They are how Thanos and remote reads say that
// some of the data is missing. Prometheus' remarks on a query's style are not.
func errIfPartial(warnings v1.Warnings) error {
	for _, warning := range warnings {
		if !strings.HasPrefix(warning, "PromQL ") {
			return fmt.Errorf("the answer is partial, so advice from it could miss a peak; try again when this is mended: %.300s", warning)
		}
	}
	return nil
}

// explain names the server in an error, and says what to do about it.
func (s Server) explain(err error) error {
	const notPrometheus = "%s does not answer as Prometheus does (%w); its URL must have any path prefix, and end before /api/v1"
	var (
		r           *refusal
		unreadable  *v1.Error
		certificate *tls.CertificateVerificationError
		unreachable *url.Error
		tooLarge    *http.MaxBytesError
	)
	switch {
	case errors.As(err, &r) && (r.status == http.StatusUnauthorized || r.status == http.StatusForbidden):
		return fmt.Errorf("%s refused access (%w); %s", s.Name, r, s.Denied)
	case errors.As(err, &r) && (r.status == http.StatusNotFound || r.status < http.StatusBadRequest):
		return fmt.Errorf(notPrometheus, s.Name, r)
	case errors.As(err, &unreadable):
		return fmt.Errorf(notPrometheus, s.Name, errors.New("the answer is not its JSON, or is cut short"))
	case errors.As(err, &tooLarge):
		return fmt.Errorf(notPrometheus, s.Name, fmt.Errorf("the answer is over %d MiB", tooLarge.Limit>>20))
	case errors.As(err, &certificate):
		return fmt.Errorf("the certificate of %s is not trusted (%w); for a private CA, give --ca-file", s.Name, certificate.Err)
	case errors.As(err, &unreachable):
		return fmt.Errorf("cannot reach %s: %w", s.Name, unreachable.Err)
	}
	return fmt.Errorf("%s: %w", s.Name, err)
}
