package sweep

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/lazy"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/load"
)

const maxBodyBytes = 16 << 20

// token is HTTP's form of a method or a header's name.
var token = lazy.Regexp("^[!#$%&'*+.^_`|~0-9A-Za-z-]+$")

func (s *setup) readTarget() (err error) {
	if s.isBatch() {
		return nil
	}
	t := &s.target
	t.Timeout, t.Insecure = s.timeout, s.insecure
	if t.URL, err = parseURL("--url", s.url, s.loadCmd != ""); err != nil {
		return err
	}
	if t.Header, err = parseHeaders(s.headers); err != nil {
		return err
	}
	if t.Body, err = s.readBody(); err != nil {
		return err
	}
	t.Method = strings.ToUpper(cmp.Or(word(s.method), http.MethodGet))
	if s.method == "" && s.given("body", "body-file") != "" {
		t.Method = http.MethodPost
	}
	if !token().MatchString(t.Method) {
		return fmt.Errorf("--method %.40q is no HTTP method; write one such as POST", s.method)
	}

	s.plan.Method, s.plan.HeaderNames = t.Method, slices.Sorted(maps.Keys(t.Header))
	if t.URL != nil {
		s.plan.URL = redact(t.URL.String())
	}
	if len(t.Body) > 0 {
		s.plan.BodySHA256 = fmt.Sprintf("%x", sha256.Sum256(t.Body))
	}
	s.ready = *t
	if s.readyURL != "" {
		s.ready = load.Target{Method: http.MethodGet, Header: t.Header, Insecure: t.Insecure}
		s.ready.URL, err = parseURL("--ready-url", s.readyURL, true)
	}
	return err
}

// parseURL gives nil for "". Its errors never quote the URL, whose password
// may be the very thing that keeps it from being read.
func parseURL(flag, text string, allowTCP bool) (*url.URL, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" {
		return nil, fmt.Errorf("cannot read %s; write it as http://127.0.0.1:8080/path, and percent-encode any password", flag)
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "1"), 10, 16); err != nil || port == 0 {
		return nil, fmt.Errorf("the port of %s is outside 1 to 65535", flag)
	}
	if password, _ := u.User.Password(); password == redacted {
		return nil, fmt.Errorf("the password of %s was not saved; put it back in place of %s", flag, redacted)
	}
	if u.Scheme == "http" || u.Scheme == "https" || allowTCP && u.Scheme == "tcp" && u.Port() != "" {
		u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
		return u, nil
	}
	return nil, fmt.Errorf("%s must be http:// or https://; for another protocol use --load-cmd, with --ready-url tcp://HOST:PORT", flag)
}

func parseHeaders(lines []string) (http.Header, error) {
	header := http.Header{}
	for i, line := range lines {
		name, value, ok := strings.Cut(strings.TrimSpace(line), ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !ok || !token().MatchString(name) || strings.ContainsAny(value, "\r\n\x00") {
			return nil, fmt.Errorf("--header number %d is not one line of the form 'Name: value'", i+1)
		}
		if value == redacted {
			return nil, fmt.Errorf("the value of the header %s was not saved; put it back in place of %s", name, redacted)
		}
		header.Add(name, value)
	}
	return header, nil
}

func (s *setup) readBody() ([]byte, error) {
	if s.bodyFile == "" {
		return []byte(s.body), nil
	}
	if s.body != "" {
		return nil, errors.New("there is both --body and --body-file; choose one")
	}
	f, err := os.Open(s.bodyFile)
	if err != nil {
		return nil, fmt.Errorf("--body-file: %w", err)
	}
	defer f.Close()
	body, err := io.ReadAll(io.LimitReader(f, maxBodyBytes+1))
	if err != nil {
		return nil, fmt.Errorf("--body-file: %w", err)
	}
	if len(body) > maxBodyBytes {
		return nil, fmt.Errorf("--body-file %s is over %d MiB; for larger requests use --load-cmd", s.bodyFile, maxBodyBytes>>20)
	}
	return body, nil
}
