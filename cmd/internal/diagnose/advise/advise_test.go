package advise

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
	"github.com/fitprocs/fitprocs/internal/apirecord"
)

// Package e2e/advise takes whole histories through a real Prometheus. These tests are for
// what its simulation does not produce.

const gibibyte = 1 << 30

var week = history.Grid{End: time.Date(2026, 1, 12, 0, 0, 0, 0, time.UTC), Step: time.Hour, Steps: 168}

type figures = map[history.Figure]float64

// set gives a replica steady figures in some steps. NaN removes a figure.
func set(r *history.Replica, first, end int, values figures) *history.Replica {
	for f, value := range values {
		kept := r.Series[f]
		r.Series[f] = history.Series{}
		for step := range week.Steps {
			if step >= first && step < end {
				r.Series[f].Raise(step, value)
			} else {
				r.Series[f].Raise(step, kept.At(step))
			}
		}
	}
	return r
}

// replica returns one that has far more than it needs, all week, after the changes.
func replica(changes ...figures) *history.Replica {
	r := set(&history.Replica{}, 0, week.Steps, figures{
		history.WorkingSet: 230 * mebibyte, history.Anonymous: 225 * mebibyte, history.Coverage: 1, history.CPU: 0.1, history.PeakCPU: 0.15, history.Throttled: 0,
		history.CPULimit: 4, history.MemoryLimit: 4 * gibibyte, history.Restarts: 0,
		history.Created: float64(week.Start().Unix() + 60), history.EarliestCPU: 1, history.Exists: 1,
		history.HeapGoal: 200 * mebibyte, history.HeapLow: 100 * mebibyte, history.Held: 215 * mebibyte, history.HighWater: 220 * mebibyte,
		history.Allocation: 10 * mebibyte, history.GOGC: 100, history.GOMAXPROCS: 4,
		history.CPURequestNow: 2, history.CPULimitNow: 4, history.MemoryRequestNow: 4 * gibibyte, history.MemoryLimitNow: 4 * gibibyte,
	})
	for _, values := range changes {
		set(r, 0, week.Steps, values)
	}
	return r
}

func container(name string, replicas ...*history.Replica) *history.Container {
	return &history.Container{
		Workload: history.Workload{Namespace: "shop", Kind: "Deployment", Name: "web"}, Name: name, Replicas: replicas,
		HasSpec: true, LargestNode: map[string]float64{"cpu": 6, "memory": 6 * gibibyte},
	}
}

func adviseOn(containers ...*history.Container) *Report {
	return Advise(&history.History{Grid: week, Containers: containers}, Options{MinHistory: 24 * time.Hour})
}

func (w *Workload) codes() string {
	var codes []string
	for _, f := range w.Findings {
		codes = append(codes, f.Code)
	}
	return strings.Join(codes, " ")
}

func TestAdvice(t *testing.T) {
	const end = 168
	garbage := figures{history.GOGC: -1, history.GOMEMLIMIT: 3 * gibibyte, history.HeapGoal: 2900 * mebibyte, history.Held: 3 * gibibyte,
		history.HighWater: 3 * gibibyte, history.WorkingSet: 3 * gibibyte, history.Live: 100 * mebibyte}
	killed := figures{history.Restarts: 2, history.EndedByKill: 1}
	stalled := figures{history.Throttled: 0.8, history.GOMAXPROCS: unknown} // so that its scrapes time out
	leaking := func(hours int) *history.Replica {
		r := replica()
		for i := range hours {
			goal := float64(200+10*i) * mebibyte
			set(r, end-hours+i, end, figures{history.HeapGoal: goal, history.Held: goal + 15*mebibyte, history.HighWater: goal + 20*mebibyte, history.WorkingSet: goal + 30*mebibyte})
		}
		return r
	}
	neverScraped := set(&history.Replica{}, end-1, end, figures{history.Restarts: 3, history.EndedByKill: 1, history.Exists: 1, history.Created: float64(week.End.Unix() - 600),
		history.MemoryLimit: 256 * mebibyte, history.MemoryLimitNow: 256 * mebibyte, history.MemoryRequestNow: 256 * mebibyte})
	for name, c := range map[string]struct {
		replicas []*history.Replica
		// The advice is in the order of settingNames.
		codes, advice string
	}{
		"oversized": {[]*history.Replica{replica()}, "memory-oversized cpu-oversized", "180m,1,272Mi,272Mi,1,229MiB"},
		"garbage":   {[]*history.Replica{replica(garbage)}, "memory-oversized cpu-oversized", "180m,1,368Mi,368Mi,1,331MiB"},
		"garbage whose limit is in the code": {
			[]*history.Replica{replica(garbage, figures{history.MemoryFromProgram: 1})}, "cpu-oversized", "180m,1,,,1,"},
		"garbage of a Go without GOMEMLIMIT": {
			[]*history.Replica{replica(figures{history.GOGC: 900, history.HeapGoal: gibibyte, history.Held: gibibyte, history.WorkingSet: gibibyte, history.PredatesGOMEMLIMIT: 1})},
			"memory-oversized cpu-oversized", "180m,1,1344Mi,1344Mi,1,"},
		"garbage with no limit": {
			[]*history.Replica{replica(garbage, figures{history.MemoryLimit: unknown, history.MemoryLimitNow: unknown})}, "memory-oversized cpu-oversized", "180m,1,368Mi,,1,331MiB"},
		"GOMAXPROCS in the code": {
			[]*history.Replica{replica(figures{history.GOMAXPROCS: 32, history.ProcsFromProgram: 1})}, "procs-above-quota env-overridden memory-oversized cpu-oversized", "180m,,272Mi,272Mi,,229MiB"},
		"a start that takes a minute of CPU": {
			[]*history.Replica{replica(figures{history.EarliestCPU: 60})},
			"memory-oversized cpu-oversized", "180m,,272Mi,272Mi,,229MiB"},
		"a kill before the history": {[]*history.Replica{replica(killed, figures{history.Created: 1})}, "cpu-oversized no-memory-limit", "180m,1,,,1,3676MiB"},
		"a peak at GOMEMLIMIT whose live heap is unknown": {
			[]*history.Replica{set(replica(figures{history.GOMEMLIMIT: 3 * gibibyte}), 50, 51, figures{history.HeapGoal: 2900 * mebibyte, history.Held: 3 * gibibyte, history.WorkingSet: 3 * gibibyte})},
			"live-heap-unknown cpu-oversized", "180m,1,,,1,"},
		"a small heap whose live part is unknown": {
			[]*history.Replica{replica(figures{history.GOGC: unknown, history.GOMEMLIMIT: 3 * gibibyte})}, "live-heap-unknown memory-oversized cpu-oversized", "180m,1,272Mi,272Mi,1,229MiB"},
		"a large pod that is never scraped": {
			[]*history.Replica{replica(figures{history.HeapGoal: unknown, history.Held: unknown, history.WorkingSet: 3 * gibibyte}), replica(figures{history.GOMEMLIMIT: gibibyte})},
			"live-heap-unknown cpu-oversized", "180m,1,,,1,"},
		"a leak of three days": {[]*history.Replica{leaking(76)}, "memory-rising no-memory-limit", ",,,,,3676MiB"},
		"a leak of half a day": {[]*history.Replica{leaking(12)}, "memory-rising no-memory-limit", ",,,,,3676MiB"},
		"throttled until a probe fails": {
			[]*history.Replica{set(set(set(set(replica(figures{history.EndedOtherwise: 1, history.GOMEMLIMIT: gibibyte}), 50, end, figures{history.Restarts: 1}), 74, end, figures{history.Restarts: 2}), 50, 51, stalled), 74, 75, stalled)},
			"too-large-for-nodes throttled restarted", ",6,,,6,"},
		"all threads busy, with no limit": {
			[]*history.Replica{replica(figures{history.CPULimit: unknown, history.CPULimitNow: unknown, history.CPURequestNow: 4, history.GOMAXPROCS: 2, history.PeakCPU: 2, history.GOMEMLIMIT: gibibyte})},
			"cpu-saturated", ",,,,,"},
		"a kill under a lower limit": {
			[]*history.Replica{set(set(replica(), 0, 50, figures{history.MemoryLimit: gibibyte}), 20, 50, killed)}, "oom-killed memory-oversized cpu-oversized", "180m,1,1536Mi,1536Mi,1,1367MiB"},
		"a kill under a limit that the nodes can hardly raise": {
			[]*history.Replica{set(replica(), 100, end, killed)}, "too-large-for-nodes oom-killed", ",,4915Mi,4915Mi,,4413MiB"},
		"a new pod that is killed before any scrape": {[]*history.Replica{replica(), neverScraped}, "oom-killed request-too-low", "180m,,384Mi,384Mi,,335MiB"},
		"restarts for no known reason":               {[]*history.Replica{set(replica(), 100, end, figures{history.Restarts: 1})}, "restarted no-memory-limit", ",,,,,3676MiB"},
		"restarts for another reason": {
			[]*history.Replica{set(replica(), 100, end, figures{history.Restarts: 1, history.EndedOtherwise: 1})}, "restarted memory-oversized cpu-oversized", "180m,1,272Mi,272Mi,1,229MiB"},
		"a peak of six hours a week": {
			[]*history.Replica{set(replica(), 60, 66, figures{history.CPU: 1.8, history.PeakCPU: 1.9})}, "memory-oversized cpu-oversized", "1050m,,272Mi,272Mi,,229MiB"},
		"an executable that the node has cached": {
			[]*history.Replica{replica(figures{history.Resident: 315 * mebibyte})}, "memory-oversized cpu-oversized", "180m,1,384Mi,384Mi,1,245MiB"},
		"cached files": {[]*history.Replica{replica(figures{history.WorkingSet: 3900 * mebibyte})}, "cpu-oversized no-memory-limit", "180m,1,,,1,3676MiB"},
		"saturated on the largest node": {
			[]*history.Replica{replica(figures{history.PeakCPU: 4, history.GOMEMLIMIT: gibibyte})}, "too-large-for-nodes cpu-saturated request-too-low", "4750m,6,,,6,"},
		"nearly killed by garbage": {
			[]*history.Replica{replica(garbage, figures{history.GOMEMLIMIT: 4 * gibibyte, history.Anonymous: 4000 * mebibyte})}, "memory-peak memory-limit-too-high", ",,,,,3686MiB"},
	} {
		w := adviseOn(container("app", c.replicas...)).Workloads[0]
		advice := w.Advice.texts()
		advice[5] = textOf(w.Advice.GOMEMLIMIT, func(n int64) string { return fmt.Sprint(n/mebibyte, "MiB") })
		if got := strings.Join(advice, ","); w.codes() != c.codes || got != c.advice {
			t.Errorf("%s: got %s and %s, want %s and %s", name, w.codes(), got, c.codes, c.advice)
		}
	}
}

func TestAWorkloadHasOnePatch(t *testing.T) {
	r := adviseOn(container("app", replica(figures{history.CPURequestNow: 0.2})), container("proxy", replica(figures{history.IsInit: 1, history.HasImport: 1, history.GOMEMLIMIT: gibibyte})))
	const want = `kubectl -n shop patch deployment web -p '{"spec":{"template":{"spec":{` +
		`"initContainers":[{"name":"proxy","resources":{"limits":{"cpu":"1","memory":"272Mi"},"requests":{"cpu":"180m","memory":"272Mi"}}}],` +
		`"containers":[{"name":"app","env":[{"name":"GOMAXPROCS","value":"1","valueFrom":null},{"name":"GOMEMLIMIT","value":"229MiB","valueFrom":null}],` +
		`"resources":{"limits":{"cpu":"1","memory":"272Mi"},"requests":{"cpu":"200m","memory":"272Mi"}}}]}}}}'`
	for _, w := range r.Workloads {
		if w.Command != want || w.Findings[0].Fix != want {
			t.Errorf("got  %s\nwant %s", w.Command, want)
		}
	}
}

// Whatever Prometheus holds, the advice must be something that Kubernetes accepts and Go can start with.
func TestAnyHistoryGivesValidAdvice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 1500 {
		r := replica()
		for range random.IntN(10) {
			f, first := history.Figure(random.IntN(int(history.CPURequestNow))), random.IntN(week.Steps)*random.IntN(2)
			value := []float64{unknown, 0, 1, or(r.Last(f), 1) * math.Exp(2*random.NormFloat64())}[random.IntN(4)]
			set(r, first, first+1+random.IntN(2*week.Steps), figures{f: value})
		}
		report := adviseOn(container("app", r))
		w := report.Workloads[0]
		text, err := json.Marshal(report)
		if err != nil || regexp.MustCompile(`NaN|Inf\b|[ (]-\d{3}|8EiB`).Match(text) {
			t.Fatalf("history %d: %v: %s", i, err, text)
		}
		next := func(now, advice *int64) float64 { return float64(*firstOf(advice, now, new(int64))) }
		limit, gomemlimit := next(w.Now.MemoryLimit, w.Advice.MemoryLimit), next(nil, w.Advice.GOMEMLIMIT)
		if next(w.Now.MemoryRequest, w.Advice.MemoryRequest) > limit || *firstOf(w.Advice.CPURequest, w.Now.CPURequest) > *firstOf(w.Advice.CPULimit, w.Now.CPULimit) ||
			limit < leastLimit || w.Advice.GOMEMLIMIT != nil && (gomemlimit < 8*mebibyte || gomemlimit > limit) {
			t.Fatalf("history %d: %s", i, text)
		}
	}
}

func firstOf[T any](values ...*T) *T {
	return values[slices.IndexFunc(values, func(v *T) bool { return v != nil })]
}

func TestFlags(t *testing.T) {
	parse := func(args string) (Flags, error) {
		var f Flags
		fs := pflag.NewFlagSet("", pflag.ContinueOnError)
		f.Declare(fs)
		if err := fs.Parse(strings.Split(args, "|")); err != nil {
			t.Fatal(err)
		}
		err := f.Parse(week.End)
		return f, err
	}
	for _, since := range []string{"168h", "7d", "1w", " 7 D", "167.5h30m", "6d24h"} {
		if f, err := parse("--since=" + since); err != nil || f.Query.Since != 168*time.Hour {
			t.Errorf("%q: got %v, %v", since, f.Query.Since, err)
		}
	}
	for args, says := range map[string]string{
		"--since=7": "not a duration", "--since=-1h": "not a duration", "--since=30s": "from 1m", "--since=2y": "to a year", "--min-history=soon": "--min-history",
		"--until=tomorrow": "not a time in the past", "--until=2026-01-13": "not a time in the past",
		"--label=prod": "NAME=VALUE", "--label=a-b=c": "NAME=VALUE", "--label=a=1|--label=a=2": "each name once", "--cluster-label=a,b": "name of a label",
		"--requests=rate(a[5m])": "not a metric's name", `--latency=a{b="c"} or up`: "not a metric's name",
		"-o=yaml": "not a format", "--json|-o=csv": "different formats",
	} {
		if _, err := parse(args); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%s: got %v, want %q", args, err, says)
		}
	}
}

func FuzzURL(f *testing.F) {
	f.Add("https://ann:secret@prometheus.example:9090/prefix/api/v1/query?query=up#top")
	f.Add("prometheus:9090")
	f.Fuzz(func(t *testing.T, text string) {
		c := Connection{url: text}
		if server, err := c.Server(); err == nil {
			shown, err := url.Parse(server.Name)
			if err == nil && shown.User != nil || server.URL.RawQuery != "" || !strings.HasPrefix(server.Name, "http") {
				t.Errorf("%q becomes %q, shown as %q", text, server.URL, server.Name)
			}
		}
	})
}

func TestAPIColumnsAndCodes(t *testing.T) {
	var lines []string
	for i, column := range new(Workload).columns() {
		lines = append(lines, fmt.Sprintf("column %02d %s", i+1, column[0]))
	}
	manual, err := os.ReadFile("../../../../docs/reference/advise.md")
	if err != nil {
		t.Fatal(err)
	}
	codes := []string{"oom-killed", "restarted", "throttled", "cpu-saturated"} // which no call spells out
	sources, _ := filepath.Glob("*.go")
	for _, path := range sources {
		text, _ := os.ReadFile(path)
		for _, m := range regexp.MustCompile(`\ba\.(?:find|mend|hold)\("([a-z-]+)"`).FindAllSubmatch(text, -1) {
			codes = append(codes, string(m[1]))
		}
	}
	for _, code := range codes {
		if lines = append(lines, "finding "+code); !strings.Contains(string(manual), "`"+code+"`") {
			t.Errorf("the manual lacks %s", code)
		}
	}
	apirecord.Check(t, "advise", lines)
}
