package flags

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

// A command declares its flags.
type command func(*pflag.FlagSet) *Parser

func hostSweep(fs *pflag.FlagSet) *Parser    { return Sweep(fs, OnHost) }
func hostSize(fs *pflag.FlagSet) *Parser     { return Size(fs, OnHost) }
func clusterSweep(fs *pflag.FlagSet) *Parser { return Sweep(fs, InCluster) }

func sizeIf(isSize bool) command {
	if isSize {
		return hostSize
	}
	return hostSweep
}

func parseFor(c command, args ...string) (*Request, error) {
	fs := pflag.NewFlagSet("sweep", pflag.ContinueOnError)
	o := c(fs)
	if err := fs.Parse(args); err != nil {
		return nil, err
	}
	return o.Parse(Subject{Args: fs.Args()})
}

func parse(args ...string) (*Request, error) { return parseFor(hostSweep, args...) }

func parsed(t *testing.T, c command, args ...string) *Request {
	t.Helper()
	r, err := parseFor(c, args...)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// file writes a file, and returns its path.
func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	testenv.WriteFile(t, path, text)
	return path
}

func TestParseCandidates(t *testing.T) {
	got, err := ParseCandidates([]string{" 1, 02 ,Default,", "a:X=1,Y=b:c", "gc:GODEBUG=a=1,b=2,GOMAXPROCS=3,4"})
	want := []results.Candidate{
		numbered(1), numbered(2), {Name: "default"},
		{Name: "a", Env: []string{"X=1", "Y=b:c"}},
		{Name: "gc", GOMAXPROCS: 3, Env: []string{"GODEBUG=a=1,b=2", "GOMAXPROCS=3"}},
		numbered(4),
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDefaultCandidates(t *testing.T) {
	for _, c := range []struct {
		cpuLimit float64
		cpus     int
		want     string
	}{{0.2, 2, "1 2 4 8 16"}, {1.5, 2, "1 2 3 4 8"}, {4, 64, "2 4 5 8 64"}, {2.5, 24, "1 2 3 4 6 24"}, {0, 8, "4 8 9 16 32"}} {
		var names []string
		for _, candidate := range defaultCandidates(c.cpuLimit, c.cpus) {
			names = append(names, candidate.Name)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%v of %d CPUs: %s, want %s", c.cpuLimit, c.cpus, got, c.want)
		}
	}
}

func TestBadFlagsNameTheirCause(t *testing.T) {
	for flags, want := range map[string]string{
		"--cpus 0":                          "is not a CPU limit",
		"--cpus 1,5":                        "is not a CPU limit",
		"--cpus 5m":                         "under 1 ms",
		"--cpus 1 --period 2s":              "kernel's range",
		"--period 10ms":                     "add --cpus",
		"--memory 512":                      "512Mi",
		"--cpus 1 --runner none":            "sets no limits",
		"--runner podman":                   "not one of auto",
		"--procs 0":                         "1 to 4096",
		"--procs 1.5":                       "1 to 4096",
		"--procs 1,01":                      "appears twice",
		"--procs ,":                         "0 candidates",
		"--procs X=1":                       "has no name",
		"--procs 2:X=1":                     "another name",
		"--procs a:X=1;Y=2":                 "put a comma",
		"--procs a:GOMAXPROCS=500m":         "not a number",
		"--procs 1,2 --check 3":             "not a candidate",
		"--env GOMAXPROCS=2":                "belongs in --procs",
		"--rate 1,000":                      "separator of thousands",
		"--rate 1,050":                      "separator of thousands",
		"--rate NaN":                        "not a list of rates",
		"--burst 3":                         "add --rate",
		"--rate 1 --alternate 1h":           "from 1ms to --duration",
		"--rate 1 --driver wrk":             "takes no --rate",
		"--connections 0":                   "outside 1 to",
		"--duration 0s":                     "must be positive",
		"--rounds 0":                        "0 rounds",
		"--goal p95":                        "p99, p50, throughput, cpu or memory",
		"--metric (x)":                      "for batch programs",
		"--url ftp://h/":                    "must be http",
		"--url http://h:70000/":             "outside 1 to 65535",
		"--url http://u:p%zz@h/":            "percent-encode",
		"--url http://u:REDACTED@h/":        "put it back",
		"-H secret":                         "number 1",
		"-H Key:REDACTED":                   "put it back",
		"--load-cmd x --driver hey":         "no effect",
		"--resume":                          "needs the --out",
		"--workload cpu --rate 5":           "add --url",
		"--workload cpu --url h":            "is a batch program",
		"--workload cpu --metric x":         "no group",
		"--workload cpu --metric (":         "regular expression",
		"--workload cpu --better more":      "add one",
		"--workload nope":                   "choose one of",
		"--vary GOGC":                       "KEY=a,b,c",
		"--vary GOGC=1x":                    "Go does not accept",
		"--vary GOMEMLIMIT=200Mi":           "200MiB",
		"--vary GOMAXPROCS=1,2":             "belongs in --procs",
		"--vary API_KEY=a,b":                "in the reports",
		"--vary A=1 --vary A=2":             "twice",
		"--procs 1 --check 1":               "nothing to compare",
		"--env NOT_SET_ANYWHERE":            "is not set",
		"--env DB_PASSWORD=REDACTED":        "put it back",
		"--header-env Key=NOT_SET_ANYWHERE": "is not set",
		"--url h:1/ --url h:2/":             "one scheme, host and port",
		"--url h/a --url h/b --weights 1":   "one for each",
		"--url h/a --url h/b --weights 1,0": "not above 0",
		"--url h/a --url h/b --load-cmd x":  "only the built-in",
		"--volume ./not-there:/data":        "not-there",
		"--entrypoint /bin/x":               "add --image",
		"--network x --runner cgroup":       "needs Docker",
		"--stop-timeout 0s":                 "must be positive",
		"./server":                          "choose one",
	} {
		_, err := parse(append([]string{"--workload", "hash"}, strings.Fields(flags)...)...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", flags, err, want)
		}
	}
}

func TestBadFlagsOfSize(t *testing.T) {
	for flags, want := range map[string]string{
		"--cpus ,":                        "no limits to choose from",
		"--cpus 1,lots":                   `"lots"`,
		"--slo ,":                         "no latency objective",
		"--slo p99<50ms":                  "write it as p99=50ms",
		"--slo p99=50":                    "write it as p99=50ms",
		"--slo p95=50ms":                  "p50, p90, p99 or p99.9",
		"--slo p99=1s,p50=1s":             "two latencies",
		"--slo p99=1s,errors=1":           "such as 1%",
		"--slo p99=10s":                   "raise --timeout",
		"--workload= --image a --image b": "one --image",
		"--rate 20":                       "one --rate",
		"--memory 256Mi,512Mi":            "one --memory",
		"--rounds 1":                      "one run",
		"--workload cpu":                  "no request to send",
	} {
		_, err := parseFor(hostSize, strings.Fields("--workload hash --cpus 1,2 --rate 10 --slo p99=50ms "+flags)...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", flags, err, want)
		}
	}
	if _, err := parseFor(clusterSweep, "--url", "http://web.shop:8080/"); err == nil || !strings.Contains(err.Error(), "not reach the copy") {
		t.Errorf("a Service's URL gave %v", err)
	}
}

func TestCandidatesAreNamedByTheirValues(t *testing.T) {
	for flags, want := range map[string]string{
		"--image a --vary GOGC=100,200":                         "GOGC=100|GOGC=200",
		"--image a --procs 2 --vary GOGC=off --memory 64Mi,1Gi": "2 GOGC=off memory=64MiB|2 GOGC=off memory=1GiB",
		"--image old=a:1 --image new=a:2":                       "old|new",
		"--image a:1 --image a:2 --procs 1,2":                   "a:1 1|a:2 1|a:1 2|a:2 2",
		"size --image a --cpus 2.5,500m":                        "0.5 CPU: 1|0.5 CPU: 2|0.5 CPU: adaptive|2.5 CPUs: 2|2.5 CPUs: 3|2.5 CPUs: adaptive",
	} {
		rest, size := strings.CutPrefix(flags, "size")
		if size {
			rest += " --url :1 --rate 1 --slo p99=1s"
		}
		var names []string
		for _, c := range parsed(t, sizeIf(size), strings.Fields(rest)...).Spec.Candidates {
			names = append(names, c.Name)
		}
		if got := strings.Join(names, "|"); got != want {
			t.Errorf("%s: got %s", flags, got)
		}
	}
	l := parsed(t, hostSweep, "--image=a", "--procs=2", "--vary=GOGC=off", "--memory=64Mi,1Gi").Spec.Launches()[1]
	if l.Memory != 1<<30 || !slices.Equal(l.Env, []string{"GOMAXPROCS=2", "GOGC=off"}) {
		t.Errorf("%+v", l)
	}
}

func TestSecretsAreNotSaved(t *testing.T) {
	t.Setenv("BY_NAME", "hunter2-by-name")
	t.Setenv("FOR_HEADER", "hunter2")
	r := parsed(t, hostSweep, "-H", "Authorization: Bearer hunter2", "--header=X-Key:hunter2", "--url", "me:hun@hunter2@127.0.0.1:1/?token=hunter2",
		"--ready-url", "https://me:hunter2@127.0.0.1:2/", "--env", "DB=postgres://me:hunter2@db/", "--procs", "a:DB=redis://:hunter2@db,DB_PASS=hunter2",
		"--env", "API_TOKEN=a hunter2", "--env", "BY_NAME", "--env", "LEVEL=debug", "--env-file", file(t, "GOGC=50\nPLAIN=hunter2"),
		"--header-env", "X-Other=FOR_HEADER", "--header-env", "X-Token=FOR_HEADER", "-H", "@"+file(t, "X-Third: hunter2\r\n"), "--before-run", "PGPASSWORD=hunter2 psql",
		"--load-cmd", `x -H 'Key: a hunter2' --header="Key: \" hunter2" -H Key:hunter2 http://me:hunter2@h hunter2-by-name`,
		"--pin=false", "--gc", "--", os.Args[0], "--db=mysql://me:hunter2@db/", "-H", "Key: hunter2", "--password", "hunter2")
	saved := fmt.Sprintf("%+v %s", r.Spec.Saved(), r.Spec.RedactWords(r.Command(7)))
	if strings.Contains(saved, "hunter2") {
		t.Errorf("a secret is in %s", saved)
	}
	for _, want := range []string{"--header Authorization: REDACTED", "--url me:REDACTED@127.0.0.1:1/", "--pin=false", "--gc ", "--seed 7 --", "[Authorization X-Key X-Other X-Third X-Token]", "--header-env X-Token=FOR_HEADER", "LEVEL=debug GOGC=50 PLAIN BY_NAME]"} {
		if !strings.Contains(saved, want) {
			t.Errorf("%s lacks %s", saved, want)
		}
	}
	request, env := r.Spec.Targets[0], r.Spec.Launches()[0].Env
	if password, _ := request.URL.User.Password(); password != "hun@hunter2" || request.Header.Get("X-Other") != "hunter2" || request.Header.Get("X-Third") != "hunter2" ||
		strings.Count(strings.Join(env, " "), "hunter2") != 6 {
		t.Errorf("the program would get %q, %q and %q", password, request.Header, env)
	}
}

// asSaved returns text as editors on Linux and on Windows save it.
func asSaved(text string) []string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	return []string{text, strings.TrimSpace(text), strings.ReplaceAll(text, "\n", "\r"), "\ufeff" + crlf, utf16}
}

func TestEnvFile(t *testing.T) {
	t.Setenv("OWN", "mine")
	for _, text := range asSaved("# settings\nA=pa$$word#1  # why\n\nexport B = \"two words\" # why\nC=\nOWN\nNOT_SET_ANYWHERE\nD='é'\n") {
		got := parsed(t, hostSweep, "--workload=hash", "--env-file", file(t, text)).Spec.SecretEnv
		if want := []string{"A=pa$$word#1", "B=two words", "C=", "OWN=mine", "D=é"}; !slices.Equal(got, want) {
			t.Errorf("%q gave %q", text, got)
		}
	}
	for text, want := range map[string]string{"A=1\nhunter2 x": "line 2 is not", "KEY=\"hunter2\n\"": "line 1 opens a quote", "GOMAXPROCS=2": "--procs", strings.Repeat("A=1\n", 1<<20): "over 1 MiB"} {
		if _, err := parse("--workload=hash", "--env-file", file(t, text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRequestsFile(t *testing.T) {
	const requests = "- url: :80/items\n  weight: 9\n- url: http://:80/orders\n  headers: {X-Shop: 7}\n  body_file: order.json\n- url: :80/notes\n  method: put\n  content_type: text/plain\n  body: |-\n    a\n    b\n"
	for _, text := range asSaved(requests) {
		path := file(t, text)
		testenv.WriteFile(t, filepath.Join(filepath.Dir(path), "order.json"), "{}")
		var got []string
		for _, r := range parsed(t, hostSweep, "--image=a", "-H", "X-Shop: 1", "--requests", path).Spec.Targets {
			sent := r.WithoutUser().Header
			got = append(got, fmt.Sprintf("%v %s %s %s %s %q", r.Weight, r.Method, r.URL.Path, sent["X-Shop"], sent["Content-Type"], r.Body))
		}
		if want := []string{`9 GET /items [1] [] ""`, `1 POST /orders [7] [application/json] "{}"`, `1 PUT /notes [1] [text/plain] "a\nb"`}; !slices.Equal(got, want) {
			t.Errorf("%q gave %q", text, got)
		}
	}
	for text, want := range map[string]string{
		"":                             "lists 0 requests",
		"- url: h\n  wieght: 2":        "line 2: field wieght not found;",
		"- weight: 2":                  "request 1 has no url",
		"url: h":                       "it must be a list",
		"- {url: h, body: {a: 1}}":     "body (as text)",
		"- url: h\n- url: ftp://h/":    "request 2",
		`[{"url": "h", "weight": -1}]`: "not above 0",
	} {
		if _, err := parse("--image=a", "--requests", file(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", text, err, want)
		}
	}
}

// FuzzFlags holds that whatever is accepted can be saved, without its password.
func FuzzFlags(f *testing.F) {
	f.Add("1,default,a:X=1,Y=2", "200,1.5k", "http://u:p@127.0.0.1:1/", "A: b", "1.5", "GOGC=1,2", "")
	f.Add("1", "200", ":1", "A: b", "0.5,1", "A=1", "p99=1s,errors=1%")
	f.Fuzz(func(t *testing.T, procs, rates, url, header, cpus, vary, slo string) {
		args := []string{"--workload=hash", "--procs=" + procs, "--rate=" + rates, "--url=" + url, "--header=x" + header, "--cpus=" + cpus, "--vary=" + vary}
		if slo != "" {
			args = append(args, "--slo="+slo)
		}
		r, err := parseFor(sizeIf(slo != ""), args...)
		if err != nil || r.Spec.Targets[0].URL == nil {
			return
		}
		plan := r.Spec.Saved()
		if err := plan.Validate(); err != nil {
			t.Error(err)
		}
		if _, ok := r.Spec.Targets[0].URL.User.Password(); ok && !strings.Contains(plan.Requests[0].URL, sweep.Redacted) {
			t.Errorf("the password is in %s", plan.Requests[0].URL)
		}
	})
}

func FuzzFiles(f *testing.F) {
	f.Add("export A='b' # c\nB")
	f.Add("- {url: h, weight: 2, headers: {a: b}}")
	f.Fuzz(func(t *testing.T, text string) {
		entries, _ := parseEnvFile(text, func(string) (string, bool) { return "", false })
		if slices.ContainsFunc(entries, func(entry string) bool { return !envEntry.MatchString(entry) || strings.ContainsRune(entry, 0) }) {
			t.Errorf("accepted %q", entries)
		}
		if requests, err := parseRequests(text); err == nil && (len(requests) == 0 || requests[0].URL == "") {
			t.Errorf("accepted %+v", requests)
		}
	})
}
