// Command caddy is Caddy, rendering a Markdown page through its templates and
// gzip. It bypasses Caddy's command, which calls automaxprocs and automemlimit.
package main

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/caddyserver/caddy/v2"
	_ "github.com/caddyserver/caddy/v2/modules/caddyhttp/encode/gzip"
	_ "github.com/caddyserver/caddy/v2/modules/caddyhttp/templates"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/benchmarks/servers/programs/internal/candidate"
)

// The page is held in a variable, so that no request reads a file.
const config = `{
  "admin": {"disabled": true, "config": {"persist": false}},
  "logging": {"logs": {"default": {"level": "ERROR"}}},
  "apps": {
    "tls": {"disable_storage_check": true, "disable_storage_clean": true},
    "http": {"servers": {"page": {
      "listen": [%q],
      "automatic_https": {"disable": true},
      "routes": [{"handle": [
        {"handler": "vars", "page": %s},
        {"handler": "encode", "encodings": {"gzip": {}}},
        {"handler": "templates"},
        {
          "handler": "static_response",
          "headers": {"Content-Type": ["text/html; charset=utf-8"]},
          "body": "<!doctype html><title>{{.Host}}</title><main>{{placeholder \"http.vars.page\" | markdown}}</main>"
        }
      ]}]
    }}}
  }
}`

//go:embed page.md
var page string

func main() {
	candidate.Main(func(addr, _ string) error {
		quoted, err := json.Marshal(strings.Repeat(page, 2))
		if err != nil {
			return err
		}
		return caddy.Load(fmt.Appendf(nil, config, addr, quoted), true)
	})
}
