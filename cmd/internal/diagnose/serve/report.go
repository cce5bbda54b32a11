package serve

import (
	"encoding/json"
	"net/http"
	"net/netip"
)

// IsLoopback reports whether address is a loopback IP address and a port. A
// name does not count, since it could resolve to anything.
func IsLoopback(address string) bool {
	parsed, err := netip.ParseAddrPort(address)
	return err == nil && parsed.Addr().IsLoopback()
}

func (e *Exporter) reportHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /report", func(w http.ResponseWriter, _ *http.Request) {
		e.mu.Lock()
		report, began, fresh := e.report, e.finished.Add(-e.scanDuration), e.fresh()
		e.mu.Unlock()
		switch {
		case report == nil:
			http.Error(w, "no scan has finished yet", http.StatusServiceUnavailable)
		case !fresh:
			http.Error(w, "the last successful scan is too old to use: it began at "+began.UTC().Format(http.TimeFormat), http.StatusServiceUnavailable)
		default:
			w.Header().Set("Content-Type", "application/json")
			// This is when the scan began, not when it ended, because it lists the
			// processes first and misses any that start later.
			w.Header().Set("Last-Modified", began.UTC().Format(http.TimeFormat))
			_ = json.NewEncoder(w).Encode(report) // it fails only if the client has gone
		}
	})
	return mux
}
