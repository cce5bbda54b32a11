package load

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// driverNamed returns a driver, or skips the test where its tool is missing.
func driverNamed(t testing.TB, name string, job Job) Driver {
	if job.Driver = name; name != DriverBuiltin {
		testenv.Tool(t, name)
	}
	return generator(t, job)
}

var driverNames = []string{"builtin", "wrk", "hey"}

func TestDriversSendTheRequestAndCountErrors(t *testing.T) {
	t.Parallel()
	const body = "\"]] os.exit(1) --\\\n\x00\xff"
	for _, name := range driverNames {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var n atomic.Int64
			target := serve(t, func(w http.ResponseWriter, r *http.Request) {
				got, _ := io.ReadAll(r.Body)
				_, password, _ := r.BasicAuth()
				if r.Method != http.MethodPut || string(got) != body || password != "p w" || r.Host != "example.test" || r.Header.Get("X-Key") != `a"b` || r.URL.RawQuery != "q=1" {
					t.Errorf("got %s %s for %s with %v and %q", r.Method, r.URL, r.Host, r.Header, got)
				}
				time.Sleep(5 * time.Millisecond)
				if n.Add(1)%4 == 0 {
					w.WriteHeader(http.StatusInternalServerError)
				}
			})
			target.Method, target.Body, target.URL.User, target.URL.RawQuery = http.MethodPut, []byte(body), url.UserPassword("u", "p w"), "q=1"
			target.Header = http.Header{"X-Key": {`a"b`}, "Host": {"example.test"}}
			start := time.Now()
			run := apply(t, driverNamed(t, name, Job{Targets: []Target{target}, Spec: atFullLoad(4)}), time.Second)
			ran := time.Since(start).Seconds()
			// wrk leaves out the requests that are in flight at its end, and its probe.
			near := func(got, want int64) bool { return got <= want && got >= want-5 }
			if !near(*run.Requests, n.Load()) || !near(*run.Errors, n.Load()/4) || !strings.HasPrefix(run.FirstError, "status") {
				t.Errorf("%d requests and %d errors (%s), of %d served", *run.Requests, *run.Errors, run.FirstError, n.Load())
			}
			// The figures must agree with each other, which catches a wrong unit however
			// slow the machine is. Up to four answers come after the measured second.
			successes := float64(*run.Requests - *run.Errors)
			if *run.RPS > 1.02*successes || *run.RPS*ran < successes-4 || *run.P50Ms > *run.MaxMs || *run.MaxMs > 1000*ran {
				t.Errorf("%v successes in %v s gave %v a second, with a p50 of %v ms and a maximum of %v ms", successes, ran, *run.RPS, *run.P50Ms, *run.MaxMs)
			}
		})
	}
}

func TestDriversCountRedirects(t *testing.T) {
	t.Parallel()
	for _, name := range driverNames {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target := serve(t, func(w http.ResponseWriter, r *http.Request) {
				time.Sleep(5 * time.Millisecond)
				http.Redirect(w, r, "/work/", http.StatusMovedPermanently)
			})
			if run := apply(t, driverNamed(t, name, Job{Targets: []Target{target}, Spec: atFullLoad(1)}), time.Second); run.Redirects != *run.Requests || run.Redirects == 0 {
				t.Errorf("%d redirects among %d requests", run.Redirects, *run.Requests)
			}
		})
	}
}

// A tenth of the requests time out, so the p99 must be one of them. wrk and hey
// leave such requests out of their own percentiles.
func TestDriversCountTimeoutsAsLatency(t *testing.T) {
	t.Parallel()
	for _, name := range driverNames {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var n atomic.Int64
			target := serve(t, func(http.ResponseWriter, *http.Request) {
				if n.Add(1)%10 == 1 { // from the first, however few a busy machine manages
					time.Sleep(1200 * time.Millisecond)
				}
			})
			target.Timeout = time.Second
			if run := apply(t, driverNamed(t, name, Job{Targets: []Target{target}, Spec: atFullLoad(4)}), 3*time.Second); *run.Timeouts == 0 || *run.P99Ms < float64(target.Timeout.Milliseconds()-1) {
				t.Errorf("%d of %d requests timed out, and p99 is %v ms", *run.Timeouts, *run.Requests, *run.P99Ms)
			}
		})
	}
}

func TestTimeoutsMovePercentilesUp(t *testing.T) {
	// Of 1,000 requests, the slowest 50 timed out.
	f := figures{Requests: new(1000.0), Errors: new(50.0), Timeouts: new(50.0), P50Ms: new(50.0), P90Ms: new(90.0), P99Ms: new(99.0), MaxMs: new(100.0)}
	f = f.withTimeouts(2 * time.Second)
	if got := fmt.Sprintf("%.1f %.1f %v %v %v", *f.P50Ms, *f.P90Ms, *f.P99Ms, *f.P999Ms, *f.MaxMs); got != "52.6 94.7 2000 2000 2000" {
		t.Errorf("p50, p90, p99, p99.9 and the maximum are %s", got)
	}
}

func TestAToolsStartIsNotLoadTime(t *testing.T) {
	for printed, want := range map[string]time.Duration{
		`{"rps": 100}`:                      2 * time.Second,
		`{"rps": 100, "requests": 300}`:     3 * time.Second,
		`{"rps": 100, "elapsed_s": 2.5}`:    2500 * time.Millisecond,
		`{"rps": 100, "elapsed_s": 100000}`: 9 * time.Second,
	} {
		if f, err := parseJSON(printed); err != nil || f.loadTime(2*time.Second, 9*time.Second) != want {
			t.Errorf("%s: %v, %v", printed, f.loadTime(2*time.Second, 9*time.Second), err)
		}
	}
}

const heySummary = `
Summary:
  Total:	2.0000 secs
  Slowest:	0.0300 secs
  Requests/sec:	50.0000

Response time histogram:
  0.001 [1]	|

Latency distribution:
  50%% in 0.0020 secs
  99%% in 0.0250 secs

Status code distribution:
  [200]	80 responses
  [503]	10 responses

Error distribution:
  [6]	Get "http://127.0.0.1:1/": EOF
  [4]	Get "http://127.0.0.1:1/": context deadline exceeded (Client.Timeout exceeded while awaiting headers)
`

func TestParseHey(t *testing.T) {
	f, err := parseHey(heySummary)
	if err != nil {
		t.Fatal(err)
	}
	if *f.RPS != 40 || *f.Requests != 100 || *f.Errors != 20 || *f.Timeouts != 4 || *f.P50Ms != 2 || *f.P99Ms != 25 || *f.MaxMs != 30 || f.P90Ms != nil {
		t.Errorf("%v a second, %v requests, %v errors, %v time-outs, p50 %v", *f.RPS, *f.Requests, *f.Errors, *f.Timeouts, *f.P50Ms)
	}
}

func TestParseJSON(t *testing.T) {
	for _, text := range []string{
		`{"rps": 950.5, "errors": 2}`,
		"\ufeff  {\"rps\": 950.5, \"errors\": 2.0}\r\n",
		"log {a}\n{\"rps\": 1}\n{\n  \"rps\": 950.5,\n  \"more\": {\n    \"a\": 1},\n  \"errors\": 2\n}\ndone\n",
		"{\n\"list\": [\n{\n\"rps\": 1\n}\n],\n\"rps\": 950.5, \"errors\": 2\n}",
		"{\"rps\": 950.5, \"errors\": 2}\n{\"msg\": \"done\"}\n",
		`result: {"rps": 950.5, "errors": 2, "note": "} \" {"} {level: info}`,
		`{"rps": 950.5, "errors": 2, "seconds": [` + strings.Repeat(`{"rps": 10},`, 20_000) + `{"rps": 10}]}`,
	} {
		if f, err := parseJSON(text); err != nil || *f.RPS != 950.5 || *f.Errors != 2 || f.P99Ms != nil {
			t.Errorf("parseJSON(%q) = %+v, %v", text, f, err)
		}
	}
	for text, want := range map[string]string{
		"":                          "no JSON object",
		`{"qps": 1}`:                "none of rps",
		`{"rps": "1,000"}`:          "rps",
		`{"rps": -1}`:               "-1 is not a possible rate",
		`{"rps": 1, "errors": 0.5}`: "0.5 is not a possible count",
		`{"rps": 1`:                 "unexpected end",
		// A broken last object must not be replaced by an earlier one.
		`{"rps": 10} {"rps": 500, "p999_ms": NaN}`:    "not valid",
		`{"rps": 10} {"rps": 500, "p50_ms": .5}`:      "not valid",
		`{"rps": 10} {'rps': 500}`:                    "not valid",
		`{"rps": 10} {rps: 500}`:                      "not valid",
		`{"rps": 10} {"rps": 500,}`:                   "not valid",
		`{"rps": 10} {"rps": 5`:                       "not valid",
		`{"p99_ms": Infinity, "warmup": {"rps": 10}}`: "not valid",
	} {
		if _, err := parseJSON(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("parseJSON(%q) = %v, want %q", text, err, want)
		}
	}
}

func FuzzFigures(f *testing.F) {
	f.Add(heySummary)
	f.Add(`{"rps": 950, "p99_ms": 8.5, "errors": 0}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (figures, error){parseJSON, parseHey} {
			if got, err := parse(text); err == nil && (got.RPS != nil && !(*got.RPS >= 0) || got.Errors != nil && *got.Errors < 0) {
				t.Errorf("accepted %q", text)
			}
		}
	})
}

func TestWrkRefusesInterimAnswers(t *testing.T) {
	t.Parallel()
	target := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusEarlyHints) })
	target.Method = http.MethodPost
	_, err := driverNamed(t, DriverWrk, Job{Targets: []Target{target}, Spec: atFullLoad(1)}).Apply(t.Context(), time.Hour)
	if err == nil || !strings.Contains(err.Error(), "103") {
		t.Errorf("got %v", err)
	}
}

func TestACleanTurnDoesNotHideABadOne(t *testing.T) {
	bad := figures{RPS: new(60.0), P99Ms: new(900.0), Requests: new(100.0), Errors: new(40.0), FirstError: "503"}
	clean := figures{RPS: new(100.0), P99Ms: new(9.0), Requests: new(100.0), Errors: new(0.0)}
	if f := (figures{}).with(bad).with(clean); *f.RPS != 60 || *f.P99Ms != 900 || *f.Requests != 200 || *f.Errors != 40 || f.FirstError != "503" || f.P50Ms != nil {
		t.Errorf("got %+v", f)
	}
}
