package workload

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

// program returns what `fitprocs args...` would run.
func program(t *testing.T, args ...string) Program {
	t.Helper()
	w, err := Lookup(args[1])
	if err != nil {
		t.Fatal(err)
	}
	fs := pflag.NewFlagSet(w.Name, pflag.ContinueOnError)
	p := w.Flags(fs)
	if err := fs.Parse(args[2:]); err != nil {
		t.Fatal(err)
	}
	return p
}

// start serves until the test ends, and returns the URL.
func start(t *testing.T, args ...string) string {
	t.Helper()
	p := program(t, args...)
	out, in := io.Pipe()
	done := make(chan error, 1)
	go func() {
		done <- p(t.Context(), in, io.Discard)
		in.Close()
	}()
	line, _ := bufio.NewReader(out).ReadString('\n')
	out.Close()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Errorf("%v ended with %v", args, err)
		}
	})
	return strings.TrimSpace(strings.TrimPrefix(line, "listening on "))
}

func get(t *testing.T, url string) (int, string) {
	t.Helper()
	resp, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(body)
}

func hashed(blocks int) string {
	return fmt.Sprintf("%d %x\n", blocks, sha256.Sum256(make([]byte, blocks*4096)))
}

func TestServersAnswerAsASweepStartsThem(t *testing.T) {
	want := map[string]string{"proxy": hashed(0), "gc": "4096\n", "hash": hashed(64), "mixed": fmt.Sprintln(sumRandom(1, 250_000))}
	page := httptest.NewRecorder()
	newCatalogue(5000, 200).ServeHTTP(page, nil)
	want["json"] = page.Body.String()
	backend := strings.Trim(strings.TrimPrefix(start(t, BackendArgs("127.0.0.1:0")...), "http:"), "/")
	for _, w := range All() {
		if !w.HTTP {
			continue
		}
		if status, body := get(t, start(t, w.Args("127.0.0.1:0", backend, time.Second)...)); status != 200 || body != want[w.Name] {
			t.Errorf("%s answers %d %q, want %q", w.Name, status, body, want[w.Name])
		}
	}
}

var smallBatches = map[string][]string{"threads": {"--goroutines", "30"}, "busy": {"--millions", "1"}, "cpu": {"--millions", "1"}, "spawn": nil}

func TestBatchesPrintTheirMetric(t *testing.T) {
	for _, w := range All() {
		if w.Metric == nil {
			continue
		}
		var out bytes.Buffer
		if err := program(t, append(w.Args("", "", 200*time.Millisecond), smallBatches[w.Name]...)...)(t.Context(), &out, io.Discard); err != nil {
			t.Fatal(err)
		}
		match := regexp.MustCompile(w.Metric.Pattern).FindStringSubmatch(out.String())
		if match == nil {
			t.Fatalf("%s prints %q, without its metric", w.Name, &out)
		}
		if v, err := strconv.ParseFloat(match[1], 64); err != nil || v <= 0 {
			t.Errorf("%s has the metric %q", w.Name, match[1])
		}
	}
}

func TestAnInterruptedBatchPrintsNoFigure(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, flags := range smallBatches {
		var out bytes.Buffer
		if err := program(t, append([]string{"workload", name}, flags...)...)(ctx, &out, io.Discard); !errors.Is(err, errInterrupted) || out.Len() > 0 {
			t.Errorf("%s gives %v and prints %q", name, err, &out)
		}
	}
}

func TestHashMixesShortAndLongRequests(t *testing.T) {
	url := start(t, "workload", "hash", "--addr", "127.0.0.1:0", "--blocks", "2", "--long-every", "3", "--long-factor", "5")
	for i, c := range []struct {
		query  string
		blocks int
	}{{"", 2}, {"", 2}, {"", 10}, {"?blocks=7", 7}, {"", 2}, {"?blocks=7", 35}} {
		if _, body := get(t, url+c.query); body != hashed(c.blocks) {
			t.Errorf("request %d gives %q, want %d blocks", i+1, body, c.blocks)
		}
	}
	for _, bad := range []string{"65537", "-1", "many", ""} {
		if status, body := get(t, url+"?blocks="+bad); status != http.StatusBadRequest || !strings.Contains(body, "0 to 65536") {
			t.Errorf("blocks=%s gives %d %q", bad, status, body)
		}
	}
}

func TestProxyTakesBackendsInTurn(t *testing.T) {
	gone := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer gone.Close()
	url := start(t, "workload", "proxy", "--addr", "127.0.0.1:0", "--backend", gone.URL, "--backend", start(t, BackendArgs("127.0.0.1:0")...))
	for i, want := range []int{200, 502, 200, 502} {
		if status, _ := get(t, url); status != want {
			t.Errorf("request %d gives %d, want %d", i+1, status, want)
		}
	}
	if _, body := get(t, start(t, "workload", "proxy", "--addr", "127.0.0.1:0")); body != hashed(0) {
		t.Errorf("alone, the proxy answers %q", body)
	}
}

func FuzzHashQuery(f *testing.F) {
	f.Add("blocks=3")
	f.Add("blocks=%zz;blocks=-1")
	f.Fuzz(func(t *testing.T, query string) {
		request, answer := httptest.NewRequest("GET", "/", nil), httptest.NewRecorder()
		request.URL.RawQuery = query
		(&hasher{blocks: 1}).ServeHTTP(answer, request)
		var blocks int
		if _, err := fmt.Sscan(answer.Body.String(), &blocks); answer.Code != http.StatusBadRequest && (err != nil || blocks < 0 || blocks > maxBlocks) {
			t.Errorf("%q gives %d %q", query, answer.Code, answer.Body)
		}
	})
}
