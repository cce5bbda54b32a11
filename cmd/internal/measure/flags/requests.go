package flags

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

const (
	maxRequests = 1000
	// maxHeadBytes is for a request's URL and headers together. Servers take less by default.
	maxHeadBytes = 64 << 10
	// maxClusterBytes is for all bodies together, since each request takes its own to the cluster.
	maxClusterBytes = 64 << 20
)

// ordinaryHeaders are what browsers and most clients send. A server that compresses its
// answers for them does far more work than one that is asked for none.
var ordinaryHeaders = map[string]string{"Accept": "*/*", "Accept-Encoding": "gzip"}

// These match what may not stand in a path or a query as it is.
var (
	notInPath  = regexp.MustCompile(`[^\w.~!$&'()*+,;=:@/%\[\]-]`)
	notInQuery = regexp.MustCompile(`[^!-~]`)
)

// A requestInput is one request as the flags or a file give it.
type requestInput struct {
	URL         string            `yaml:"url"`
	Weight      *float64          `yaml:"weight"`
	Method      string            `yaml:"method"`
	Headers     map[string]string `yaml:"headers"`
	ContentType string            `yaml:"content_type"`
	Body        *string           `yaml:"body"`
	BodyFile    string            `yaml:"body_file"`
}

func (p *Parser) readRequests() error {
	if p.isBatch() {
		return nil
	}
	shared, err := p.readHeaders()
	if err != nil {
		return err
	}
	typed, err := p.requestInputs()
	if err != nil {
		return err
	}
	bodyBytes := 0
	for i, t := range typed {
		request, err := p.checkRequest(t, shared)
		if err != nil && p.requestsFile != "" {
			return fmt.Errorf("--requests %s, request %d: %w", p.requestsFile, i+1, err)
		} else if err != nil {
			return err
		}
		p.Spec.Targets, bodyBytes = append(p.Spec.Targets, request), bodyBytes+len(request.Body)
		if first := p.Spec.Targets[0].URL; i > 0 && (request.URL.Scheme != first.Scheme || load.Address(request.URL) != load.Address(first)) {
			return fmt.Errorf("request %d goes to %s and the first to %s; all requests must have one scheme, host and port", i+1, load.Address(request.URL), load.Address(first))
		}
	}
	switch {
	case len(typed) > 1 && p.Spec.Driver != load.DriverBuiltin:
		return errors.New("only the built-in load generator sends several requests; leave out --driver and --load-cmd, or keep one")
	case p.Spec.Driver == load.DriverWrk && p.Spec.Targets[0].Method == http.MethodHead:
		return errors.New("wrk cannot count the answers to HEAD, since it waits for their bodies; leave out --driver")
	case p.place == InCluster && bodyBytes > maxClusterBytes:
		return fmt.Errorf("the bodies of the requests add up to over %d MiB, the most that is sent to a cluster; list fewer", maxClusterBytes>>20)
	}
	p.Spec.ReadyURL, err = p.parseURL("--ready-url", p.readyURL, true)
	return err
}

func (p *Parser) requestInputs() ([]requestInput, error) {
	if p.requestsFile != "" {
		if flag := p.firstGiven("url", "weights", "method", "body", "body-file", "content-type"); flag != "" {
			return nil, fmt.Errorf("there is both --requests and %s; put that setting in the file", flag)
		}
		return readRequestsFile(p.requestsFile)
	}
	t := requestInput{Method: p.method, ContentType: p.contentType, BodyFile: p.bodyFile}
	if p.firstGiven("body") != "" && (p.body != "" || p.bodyFile == "") {
		t.Body = &p.body
	}
	if len(p.weights) > 0 && len(p.weights) != len(p.urls) {
		return nil, fmt.Errorf("there are %d --weights for %d of --url; give one for each", len(p.weights), len(p.urls))
	}
	if len(p.urls) == 0 {
		return []requestInput{t}, nil
	}
	var all []requestInput
	for i, text := range p.urls {
		t.URL = text
		if len(p.weights) > 0 {
			weight, err := strconv.ParseFloat(strings.TrimSuffix(strings.TrimSpace(p.weights[i]), "%"), 64)
			if err != nil {
				return nil, fmt.Errorf("--weights has %.40q, which is not a number; write them as 9,1", p.weights[i])
			}
			t.Weight = &weight
		}
		all = append(all, t)
	}
	return all, nil
}

func (p *Parser) checkRequest(t requestInput, shared http.Header) (r load.Target, err error) {
	r.Weight, r.Insecure, r.Header = *cmp.Or(t.Weight, new(1.0)), p.insecure, maps.Clone(shared)
	if !(r.Weight > 0 && r.Weight <= 1e9) {
		return r, fmt.Errorf("a weight of %v is not above 0 and at most a billion", r.Weight)
	}
	if r.URL, err = p.parseURL("--url", t.URL, p.Spec.LoadCommand != ""); err != nil {
		return r, err
	}
	for name, value := range t.Headers {
		r.Header.Del(name)
		if !p.addHeader(r.Header, name, value) {
			return r, fmt.Errorf("the header %.40q has a name or a value that HTTP does not allow", name)
		}
	}
	for name, value := range ordinaryHeaders {
		if r.Header[name] == nil && p.Spec.LoadCommand == "" {
			r.Header.Set(name, value)
		}
	}
	if len(t.URL)+headerBytes(r.Header) > maxHeadBytes {
		return r, fmt.Errorf("the URL and the headers are over %d KiB together", maxHeadBytes>>10)
	}
	body, err := p.readBody(t)
	if err != nil {
		return r, err
	}
	r.Body = body.data
	if t.ContentType != "" {
		r.Header.Del("Content-Type")
		if !p.addHeader(r.Header, "Content-Type", t.ContentType) {
			return r, fmt.Errorf("%.40q is not a content type; write one such as application/json", t.ContentType)
		}
	} else if body.isJSON {
		r.DefaultType = "application/json"
	}
	r.Method = strings.ToUpper(cmp.Or(keyword(t.Method), http.MethodGet))
	if t.Method == "" && (t.Body != nil || t.BodyFile != "") {
		r.Method = http.MethodPost
	}
	if !httpguts.ValidHeaderFieldName(r.Method) { // a method has the same syntax as a header's name
		return r, fmt.Errorf("%.40q is not an HTTP method; write one such as POST", t.Method)
	}
	return r, nil
}

// parseURL gives nil for "". Its errors never quote the URL, whose password
// may be the very thing that keeps it from being read.
func (p *Parser) parseURL(flag, text string, allowTCP bool) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" && u.Port() == "" {
		return nil, fmt.Errorf("cannot read %s; write it as http://127.0.0.1:8080/path, and percent-encode any password", flag)
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "1"), 10, 16); err != nil || port == 0 {
		return nil, fmt.Errorf("the port of %s is outside 1 to 65535", flag)
	}
	if p.place == InCluster && !testbed.IsLocal(u) {
		return nil, fmt.Errorf("%s names the host %s, so the requests would not reach the copy of the pod; leave the host out, as in http://:8080/, and give any virtual host as -H 'Host: NAME'", flag, u.Hostname())
	}
	if u.Scheme == "http" || u.Scheme == "https" || allowTCP && u.Scheme == "tcp" && u.Port() != "" {
		// One such character would have Go decode the whole path, and so turn a %2F into a slash.
		u.RawPath = notInPath.ReplaceAllStringFunc(u.RawPath, url.PathEscape)
		u.RawQuery = notInQuery.ReplaceAllStringFunc(u.RawQuery, url.PathEscape)
		return u, nil
	}
	return nil, fmt.Errorf("%s must be http:// or https://; for another protocol use --load-cmd, with --ready-url tcp://HOST:PORT", flag)
}
