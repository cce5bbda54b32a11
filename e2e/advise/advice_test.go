package advise

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/e2e/advise/simulate"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

// service returns one that is given far more than it needs, after the changes.
func service(name string, changes ...func(*simulate.Service)) *simulate.Service {
	s := &simulate.Service{
		Namespace: "shop", Name: name, Pods: 1,
		Settings: simulate.Settings{CPURequest: 4, CPULimit: 4, MemoryRequest: 4 * gib, MemoryLimit: 4 * gib},
		CPU:      0.15, Allocation: 20 * mib, Live: 100 * mib, Swing: 0.1, Outside: 10 * mib, Collecting: time.Millisecond,
	}
	for _, change := range changes {
		change(s)
	}
	return s
}

func fillsWithGarbage(s *simulate.Service) { s.GOGC, s.GOMEMLIMIT = -1, 3600*mib }

func client(c simulate.Client) func(*simulate.Service) {
	return func(s *simulate.Service) { s.Client = c }
}

func isNear(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance*want }

// Each case is a service, the findings that it must get, and what else must hold.
func TestServices(t *testing.T) {
	t.Parallel()
	limitWithin := func(low, high float64) func(workload) bool {
		return func(w workload) bool { return low*mib <= w.Advice.MemoryLimit && w.Advice.MemoryLimit <= high*mib }
	}
	isPlain := func(w workload) bool {
		return limitWithin(240, 290)(w) && isNear(w.Use.Live, 100*mib, 0.1) && isNear(w.Use.Outside, 10*mib, 0.1) && isNear(w.Use.Allocation, 12.5*mib, 0.15) &&
			isNear(w.Use.CPU, 0.18, 0.15) && isNear(w.Advice.CPURequest, 0.22, 0.2) && w.Advice.CPULimit == 1 && w.Advice.GOMAXPROCS == 1 &&
			w.Advice.MemoryRequest == w.Advice.MemoryLimit && isNear(w.Advice.GOMEMLIMIT, 0.9*w.Advice.MemoryLimit-10*mib, 0.01) && w.Pods == 1 && w.Container == "app"
	}
	cutsNothing := func(w workload) bool { return !w.cuts() }
	const oversized = "memory-oversized cpu-oversized"
	cases := []struct {
		*simulate.Service
		codes string
		holds func(workload) bool
	}{
		{service("plain"), oversized, isPlain},
		{service("old-client", client(simulate.Old)), oversized, isPlain},
		{service("otel", client(simulate.OpenTelemetry)), oversized, isPlain},
		{service("twice", func(s *simulate.Service) { s.ScrapedTwice = true }), oversized, isPlain},
		{service("no-label", func(s *simulate.Service) { s.HasNoContainerLabel = true }), oversized, isPlain},
		{service("replaced", func(s *simulate.Service) { s.ReplacedEvery = 7 * time.Hour }), oversized, isPlain},
		{service("same-name", func(s *simulate.Service) { s.Kind, s.ReplacedEvery = "StatefulSet", 7*time.Hour }), oversized, isPlain},
		{service("three", func(s *simulate.Service) { s.Pods = 3 }), oversized, func(w workload) bool {
			return w.Pods == 3 && isNear(w.Frees.CPUs, 3*(4-w.Advice.CPURequest), 0.001) && w.Frees.Bytes == 3*(4*gib-w.Advice.MemoryRequest)
		}},
		{service("import", client(simulate.Fitprocs)), oversized, func(w workload) bool {
			return limitWithin(240, 400)(w) && w.Advice.GOMEMLIMIT == 0 && w.Advice.GOMAXPROCS == 0
		}},

		{service("garbage", fillsWithGarbage), oversized, func(w workload) bool { return limitWithin(300, 1100)(w) && w.Frees.Collector > 0 }},
		{service("garbage-old-client", fillsWithGarbage, client(simulate.Old)), oversized, limitWithin(300, 1100)},
		{service("garbage-otel", fillsWithGarbage, client(simulate.OpenTelemetry)), "live-heap-unknown cpu-oversized", limitWithin(0, 0)},
		{service("garbage-otel-agent", fillsWithGarbage, client(simulate.OpenTelemetry), func(s *simulate.Service) { s.HasAgent = true }), oversized, limitWithin(300, 500)},
		// Its collections are worth more than their memory, so it keeps more garbage.
		{service("garbage-busy", fillsWithGarbage, func(s *simulate.Service) { s.Allocation, s.CPU, s.CPURequest = 3*gib, 1, 1.5 }), "memory-oversized", limitWithin(1200, 2500)},
		{service("garbage-peak", fillsWithGarbage, func(s *simulate.Service) { s.Spike, s.SpikeFor, s.Allocation = 800*mib, 10*time.Minute, 300*mib }), "cpu-oversized", func(w workload) bool {
			return w.Use.Live > 850*mib && (w.Advice.MemoryLimit == 0 || w.Advice.MemoryLimit > 2*gib)
		}},
		{service("start-unscraped", func(s *simulate.Service) { s.Start, s.StartFor = 700*mib, 15*time.Second }), oversized, limitWithin(900, 2200)},
		{service("start-old-client", client(simulate.Old), func(s *simulate.Service) { s.Start, s.StartFor = 700*mib, time.Minute }), oversized, limitWithin(900, 2500)},
		{service("cgo", func(s *simulate.Service) { s.Outside = gib }), oversized, func(w workload) bool { return limitWithin(1400, 1800)(w) && w.Advice.GOMEMLIMIT < 600*mib }},
		// Files fill any limit, so they are a reason neither to cut nor to raise it.
		{service("files", func(s *simulate.Service) { s.Cache = 20 * gib }), "cpu-oversized no-memory-limit", limitWithin(0, 0)},

		{service("leak", func(s *simulate.Service) { s.Leak = 400 }), "memory-rising", cutsNothing},
		{service("leak-replaced", func(s *simulate.Service) { s.Leak, s.ReplacedEvery = 4000, 7*time.Hour }), "memory-rising", cutsNothing},
		{service("leak-in-garbage", fillsWithGarbage, func(s *simulate.Service) { s.Leak = 8000 }), "memory-rising", cutsNothing},
		{service("starved", func(s *simulate.Service) { s.CPURequest, s.CPULimit = 0.1, 0.1 }), "throttled", func(w workload) bool {
			return !w.cuts() && w.Advice.CPULimit == 1 && w.Advice.GOMAXPROCS == 1
		}},
		{service("too-wide", func(s *simulate.Service) { s.CPURequest, s.CPULimit, s.GOMAXPROCS = 1, 1, 64 }), "throttled", func(w workload) bool {
			return !w.cuts() && w.Advice.CPULimit == 0 && w.Advice.GOMAXPROCS == 1
		}},
		{service("too-narrow", func(s *simulate.Service) { s.CPU, s.GOMAXPROCS = 2, 1 }), "procs-below-quota", func(w workload) bool { return !w.cuts() && w.Advice.GOMAXPROCS == 4 }},
		{service("killed", func(s *simulate.Service) { s.Swing, s.MemoryRequest, s.MemoryLimit = 0.5, 200*mib, 200*mib }), "oom-killed", func(w workload) bool {
			return !w.cuts() && w.Advice.MemoryLimit == 300*mib && w.Advice.GOMEMLIMIT > 200*mib
		}},
		{service("thrashing", func(s *simulate.Service) { s.GOMEMLIMIT = 110 * mib }), "gc-thrashing", func(w workload) bool { return !w.cuts() && w.Advice.GOMEMLIMIT > 200*mib }},
		{service("young", func(s *simulate.Service) { s.IsScraped = func(t time.Time) bool { return t.Day() == 6 } }), "short-history", cutsNothing},
		{service("gaps", func(s *simulate.Service) {
			s.IsScraped = func(t time.Time) bool { return t.Day() == 6 || t.Hour() < 10 || t.Hour() > 14 }
		}), "history-has-gaps", cutsNothing},
		{service("autoscaled", func(s *simulate.Service) { s.Autoscaled = "cpu" }), "memory-oversized autoscaler", func(w workload) bool {
			return w.Advice.CPURequest == 0 && w.Advice.CPULimit == 0
		}},
		{service("autoscaled-memory", func(s *simulate.Service) { s.Autoscaled = "memory" }), "cpu-oversized autoscaler", func(w workload) bool {
			return w.Advice.MemoryRequest == 0 && w.Advice.MemoryLimit == 0
		}},
		{service("unrequested", func(s *simulate.Service) { s.Settings = simulate.Settings{} }), "request-too-low", func(w workload) bool {
			return isNear(w.Advice.CPURequest, 0.22, 0.2) && w.Advice.MemoryRequest > 220*mib && w.Advice.CPULimit+w.Advice.MemoryLimit == 0 && w.Frees.Bytes < 0
		}},
		{service("small-heap", func(s *simulate.Service) { s.Live, s.Allocation, s.CPU = 8*mib, 300*mib, 0.8 }), "no-heap-budget", workload.cuts},
		{service("nightly", func(s *simulate.Service) { s.Kind = "CronJob" }), oversized, func(w workload) bool {
			return strings.Contains(w.Command, "cronjob nightly -p '{\"spec\":{\"jobTemplate\"")
		}},
		{service("custom", func(s *simulate.Service) { s.Kind = "Rollout" }), oversized, func(w workload) bool {
			return w.Command == "" && strings.Contains(w.Findings[0].Fix, ", the CPU limit to 1, the memory request to 272Mi, ")
		}},
	}
	all := []*simulate.Service{service("java", client(simulate.NotGo))}
	for _, c := range cases {
		all = append(all, c.Service)
	}
	r := newDatabase(t, all...).record(t, 30*time.Hour).serve(t).advise(t)
	if len(r.Workloads) != len(cases) || len(r.Missing)+len(r.Warnings) > 0 {
		t.Errorf("got %d workloads of %d, with %v missing and the warnings %q", len(r.Workloads), len(cases), r.Missing, r.Warnings)
	}
	var freed float64
	for _, c := range cases {
		w := r.find(t, c.Name)
		freed += w.Frees.Bytes
		if !c.holds(w) || slices.ContainsFunc(strings.Fields(c.codes), func(code string) bool { return !w.has(code) }) {
			t.Errorf("%s should have %s, and other advice: %+v", c.Name, c.codes, w)
		}
	}
	if first := r.Workloads[0].Name; first != "killed" || r.Frees.Bytes != freed {
		t.Errorf("%s comes first, and the total of %v should be %v", first, r.Frees.Bytes, freed)
	}
}

// Just after a change, most of the history is still that of the old settings.
func TestAskingAgainAtOnceChangesNothing(t *testing.T) {
	t.Parallel()
	var all []*simulate.Service
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		ofKind := func(s *simulate.Service) { s.Kind, s.Name = kind, strings.ToLower(kind)+"-"+s.Name }
		all = append(all, service("plain", ofKind), service("garbage", ofKind, fillsWithGarbage),
			service("killed", ofKind, func(s *simulate.Service) {
				s.Swing, s.MemoryRequest, s.MemoryLimit, s.CPURequest, s.CPULimit = 0.5, 200*mib, 200*mib, 0.25, 1
			}),
			service("too-wide", ofKind, func(s *simulate.Service) {
				s.CPURequest, s.CPULimit, s.GOMAXPROCS, s.MemoryRequest, s.MemoryLimit = 1, 1, 64, 300*mib, 300*mib
			}))
	}
	d := newDatabase(t, all...)
	prometheus := d.record(t, 30*time.Hour).serve(t)
	first := prometheus.advise(t)
	prometheus.stop()
	for _, s := range all {
		if first.find(t, s.Name).Command == "" {
			t.Errorf("%s has no advice to follow", s.Name)
		}
		follow(s, first.find(t, s.Name).Advice)
	}
	prometheus = d.record(t, time.Hour).serve(t)
	for _, since := range []string{"--since=30h", "--since=14d"} { // in the second, old and new pods share a step
		for _, w := range prometheus.advise(t, since).Workloads {
			if w.Command != "" || w.Pods != 1 {
				t.Errorf("%s: %+v", since, w)
			}
		}
	}
}

// Whichever minute of a step has the work, it falls into no gap between two rates.
func TestShortBurstsCount(t *testing.T) {
	t.Parallel()
	const minutes = 4
	var all []*simulate.Service
	for minute := range minutes {
		all = append(all, service(fmt.Sprint("at-", minute), func(s *simulate.Service) {
			s.Client, s.Pods, s.Holdout, s.CPU, s.Allocation = simulate.Fitprocs, 2, 1, 2, mib
			s.IsBusy = func(now time.Time) bool { return now.Minute()%minutes == minute }
		}))
	}
	r := newDatabase(t, all...).record(t, 6*time.Hour).serve(t).advise(t, "--since=6h")
	for _, s := range all {
		var used float64
		for _, cpus := range s.Outcome.CPUs {
			used += cpus / float64(len(s.Outcome.CPUs))
		}
		w, peak := r.find(t, s.Name), slices.Max(s.Outcome.CPUs)/minutes
		if len(w.Holdout.Measures) == 0 {
			t.Fatalf("%s has no comparison", s.Name)
		}
		if m := w.Holdout.Measures[0]; m.Name != "cpus" || !isNear((m.Holdout+m.Treated)/2, used, 0.05) || w.Use.CPU < 0.7*peak {
			t.Errorf("%s used %.3f CPUs, and %.3f at its peak; got %+v and %.3f", s.Name, used, peak, m, w.Use.CPU)
		}
	}
}

func TestHoldout(t *testing.T) {
	t.Parallel()
	busy := func(pods, holdout int) func(*simulate.Service) {
		return func(s *simulate.Service) {
			s.Client, s.Pods, s.Holdout, s.Live, s.Allocation, s.CPU, s.ReplacedEvery = simulate.Fitprocs, pods, holdout, 10*mib, 300*mib, 1, 4*time.Hour
		}
	}
	prometheus := newDatabase(t, service("web", busy(8, 3)), service("pair", busy(2, 1))).record(t, 6*time.Hour).serve(t)
	args := []string{"--since=6h", "--min-history=4h", "--requests", `http_requests_total{code="200"}`, "--latency", "http_request_duration_seconds"}
	r := prometheus.advise(t, args...)
	verdicts := ""
	for _, m := range r.find(t, "web").Holdout.Measures {
		verdicts += fmt.Sprintln(m.Name, m.Verdict)
		// The collector takes 0.3 CPUs beside the program's 1, and a budget of 410 MiB leaves 1 part in 42 of that.
		if want := (1+0.3/42)/1.3 - 1; strings.HasPrefix(m.Name, "cpu") && (m.Low > want || m.High < want || m.High-m.Low > 0.15) {
			t.Errorf("%+v should cover %.3f", m, want)
		}
	}
	if want := "cpus lower\nthrottled_share unclear\nworking_set_bytes higher\ncpu_seconds_per_request lower\np99_seconds lower\n"; verdicts != want {
		t.Errorf("got:\n%swant:\n%s", verdicts, want)
	}
	if limit := r.find(t, "web").Advice.MemoryLimit; limit < 300*mib {
		t.Errorf("a limit of %v would end the budget's gain", limit)
	}
	if text := prometheus.run(t, args...); !strings.Contains(text, "2 pods in the holdout and 2 treated are too few") || r.find(t, "pair").Holdout.Measures[0].Verdict != "too-few-pods" {
		t.Errorf("got:\n%s", text)
	}
	if r := prometheus.try(t, "--since=6h", "--requests=htp_requests_total"); r.state.Success() || !strings.Contains(r.stderr, "no metric htp_requests_total") {
		t.Error(r)
	}
	t.Run("the dashboard shows both arms", func(t *testing.T) { checkDashboard(t, prometheus) })
}

// markup is a name that no cluster would allow, but any Prometheus can hold.
const markup = "=1+1;@x</svg><script>document.body.remove()</script><img src=x.png><b>'$(touch made)\x1b[2J/../.."

func TestNamesStayText(t *testing.T) {
	t.Parallel()
	odd := service(markup, func(s *simulate.Service) { s.Namespace, s.Autoscaled = "-"+markup, "cpu" })
	dir := t.TempDir()
	out := filepath.Join(dir, "advice")
	prometheus := newDatabase(t, odd, service("cart", fillsWithGarbage), service("search", func(s *simulate.Service) { s.Leak, s.ReplacedEvery = 9000, 11*time.Hour })).
		record(t, 30*time.Hour).serve(t)
	text := prometheus.run(t, "--out", out)
	if strings.Contains(text, "\x1b") || !strings.Contains(text, `\x1b[2J`) {
		t.Errorf("the terminal gets %q", text)
	}

	saved, err := os.ReadFile(filepath.Join(out, "advice.csv"))
	must(t, err)
	records, err := csv.NewReader(strings.NewReader(string(saved))).ReadAll()
	must(t, err)
	if i := slices.IndexFunc(records, func(r []string) bool { return strings.Contains(r[3], "script") }); i < 0 ||
		!strings.HasPrefix(records[i][1], "'-=1") || !strings.HasPrefix(records[i][3], "'=1+1;'@x") || string(saved) != prometheus.run(t, "-o", "csv") {
		t.Errorf("the CSV is:\n%s", saved)
	}

	command := exec.Command(testenv.Tool(t, "sh"), "-c", `kubectl() { printf '%s\n' "$#" "$7"; }; `+prometheus.advise(t).find(t, markup).Command)
	command.Dir = dir
	said, err := command.Output()
	if count, patch, _ := strings.Cut(string(said), "\n"); err != nil || count != "7" || !json.Valid([]byte(patch)) {
		t.Errorf("kubectl gets %q: %v", said, err)
	}
	made, _ := filepath.Glob(filepath.Join(dir, "*"))
	patches, _ := filepath.Glob(filepath.Join(out, "patches", "*.json"))
	if len(made) != 1 || len(patches) != 3 {
		t.Errorf("the files are %q and %q", made, patches)
	}
	if r := prometheus.try(t, "--out", out); r.state.ExitCode() != 2 || !strings.Contains(r.stderr, "not empty") {
		t.Errorf("a second report in the same directory: %v", r)
	}
	t.Run("in a browser", func(t *testing.T) { checkPage(t, "file://"+filepath.Join(out, "advice.html")) })
}
