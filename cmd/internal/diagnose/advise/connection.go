package advise

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
)

// Connection holds the flags that say how to reach a Prometheus directly. No flag takes a
// secret itself, since other users can read a command line.
type Connection struct {
	url, caFile  string
	token, basic secret
}

// A secret is in a file or a variable.
type secret struct{ flag, file, variable string }

// Declare adds the flags to fs.
func (c *Connection) Declare(fs *pflag.FlagSet) {
	fs.StringVar(&c.url, "prometheus", "", "the `URL` of Prometheus, Thanos or Mimir, with any path prefix")
	c.token.declare(fs, "token", "a bearer token")
	c.basic.declare(fs, "basic-auth", "USER:PASSWORD")
	fs.StringVar(&c.caFile, "ca-file", "", "trust the private CA whose certificate is in this PEM `file`")
}

func (s *secret) declare(fs *pflag.FlagSet, flag, what string) {
	s.flag = "--" + flag
	fs.StringVar(&s.file, flag+"-file", "", "send "+what+" from this `file`")
	fs.StringVar(&s.variable, flag+"-env", "", "send "+what+" from this environment `variable`")
}

// read returns "" if neither flag was given. Its errors never quote the secret.
func (s secret) read() (text string, err error) {
	source := s.flag + "-file " + s.file
	switch {
	case s.file != "" && s.variable != "":
		return "", fmt.Errorf("give %s-file or %[1]s-env, not both", s.flag)
	case s.file != "":
		if text, err = cli.ReadText(s.file); err != nil {
			return "", fmt.Errorf("%s-file: %w", s.flag, err)
		}
	case s.variable != "": // its name may be the secret itself, given by mistake
		source, text = "the variable that "+s.flag+"-env names", os.Getenv(s.variable)
	default:
		return "", nil
	}
	if text = strings.TrimSpace(text); text == "" {
		return "", fmt.Errorf("%s is empty or not set", source)
	}
	if !httpguts.ValidHeaderFieldValue(text) {
		return "", fmt.Errorf("%s must hold one line of text", source)
	}
	return text, nil
}

// Server returns the server that the flags describe.
func (c *Connection) Server() (history.Server, error) {
	address, urlErr := parseURL(c.url)
	header, headerErr := c.header()
	transport, caErr := c.transport()
	if err := errors.Join(urlErr, headerErr, caErr); err != nil {
		return history.Server{}, cli.WithStatus(cli.ExitUsage, err)
	}
	denied := "give a token with --token-file or --token-env, or a password with --basic-auth-file or --basic-auth-env, and any --tenant"
	if len(header) > 0 || address.User != nil {
		denied = "check that the token or password is right and has not expired, and any --tenant"
	}
	shown := url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}
	return history.Server{URL: address, Transport: transport, Header: header, Name: shown.String(), Denied: denied}, nil
}

func parseURL(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" { // it may hold a password, so it is not quoted
		return nil, errors.New("--prometheus takes a URL such as http://prometheus:9090 or https://mimir.example/prometheus")
	}
	// People paste the address of the API, or of a page of Prometheus' own.
	address.Path = strings.TrimRight(address.Path, "/")
	for _, suffix := range []string{"/query", "/graph", "/api/v1"} {
		address.Path = strings.TrimSuffix(address.Path, suffix)
	}
	address.RawQuery, address.Fragment = "", ""
	return address, nil
}

func (c *Connection) header() (http.Header, error) {
	token, tokenErr := c.token.read()
	basic, basicErr := c.basic.read()
	header := http.Header{}
	switch {
	case tokenErr != nil || basicErr != nil:
		return nil, errors.Join(tokenErr, basicErr)
	case token != "" && basic != "":
		return nil, errors.New("give a token or a password, not both")
	case token != "":
		header.Set("Authorization", "Bearer "+strings.TrimPrefix(token, "Bearer "))
	case basic != "" && !strings.Contains(basic, ":"):
		return nil, errors.New("--basic-auth-file and --basic-auth-env take USER:PASSWORD, and this has no colon")
	case basic != "":
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(basic)))
	}
	return header, nil
}

func (c *Connection) transport() (http.RoundTripper, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 8
	if c.caFile == "" {
		return transport, nil
	}
	text, err := cli.ReadText(c.caFile)
	if err != nil {
		return nil, fmt.Errorf("--ca-file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("--ca-file %s holds no certificate in PEM form, which begins with -----BEGIN CERTIFICATE-----", c.caFile)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return transport, nil
}
