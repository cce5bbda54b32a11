package flags

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestAURLGoesOutAsTyped(t *testing.T) {
	for typed, want := range map[string]string{
		"/objects/2030%2Fyear end.txt": "/objects/2030%2Fyear%20end.txt",
		"/a%2fb/é|{x}?q=é {1}&r=%2F":   "/a%2fb/%C3%A9%7C%7Bx%7D?q=%C3%A9%20{1}&r=%2F",
		"//a/../b;c=[1]":               "//a/../b;c=[1]",
	} {
		if got := parsed(t, hostSweep, "--image=a", "--url", "http://h"+typed).Spec.Targets[0].URL.RequestURI(); got != want {
			t.Errorf("%s goes out as %s, want %s", typed, got, want)
		}
	}
}

func TestRequestsAcceptGzipUnlessToldOtherwise(t *testing.T) {
	for header, want := range map[string]string{"X-Other: 1": "[gzip]", "accept-encoding: identity": "[identity]"} {
		if got := parsed(t, hostSweep, "--image=a", "--url=h", "-H", header).Spec.Targets[0].Header["Accept-Encoding"]; fmt.Sprint(got) != want {
			t.Errorf("with %s: %v", header, got)
		}
	}
}

func TestAnyJSONIsRead(t *testing.T) {
	check := func(text, want string) {
		if got, err := parseRequests(text); err != nil || got[0].URL != "h/" || *got[0].Body != want {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
	check("\t[{\"url\"\n\t:\"h\\/\",\r\n\t\"body\":\"\\ud83d\\ude00 \x7f\u0085\"}]", "😀 \x7f\u0085")
	random, letters := rand.New(rand.NewPCG(1, 1)), []rune("\"\\/:#' \t\n\x00\u2028\ufeff😀a")
	for range 200 {
		var body strings.Builder
		for range random.IntN(8) {
			body.WriteRune(letters[random.IntN(len(letters))])
		}
		text, _ := json.MarshalIndent([]map[string]string{{"url": "h/", "body": body.String()}}, "", "\t")
		check(string(text), body.String())
	}
}

func TestRequestsShareALargeBody(t *testing.T) {
	large := strings.Repeat("x", 900<<10)
	for name, text := range map[string]string{
		"a file":   strings.Repeat("- {url: ':80', body_file: large}\n", maxRequests),
		"an alias": "- &a {url: ':80', body: " + large + "}\n" + strings.Repeat("- *a\n", maxRequests/2),
	} {
		path := file(t, text)
		testenv.WriteFile(t, filepath.Join(filepath.Dir(path), "large"), large)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		spec := parsed(t, hostSweep, "--image=a", "--procs=1", "--requests", path).Spec
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 100<<20 || string(spec.Targets[maxRequests/2].Body) != large {
			t.Errorf("with %s, it took %d MiB", name, allocated>>20)
		}
		if _, err := parseFor(clusterSweep, "--requests", path); err == nil || !strings.Contains(err.Error(), "add up to over") {
			t.Errorf("with %s, in a cluster: %v", name, err)
		}
	}
}

func TestWrkIsRefusedWhereItCannotCount(t *testing.T) {
	testenv.Tool(t, load.DriverWrk)
	for flag, want := range map[string]string{"--method=head": "HEAD", "--http2": "--http2"} {
		if _, err := parse("--image=a", "--url=h", "--driver=wrk", flag); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "wrk") {
			t.Errorf("%s: %v", flag, err)
		}
	}
}
