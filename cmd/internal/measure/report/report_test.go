package report

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"errors"
	"html"
	"io"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"golang.org/x/perf/benchfmt"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// savedSweep was written by `fitprocs sweep`. Never edit or regenerate it:
// users keep files like it, and every release has to open them.
const savedSweep = "../../../fitprocs/testdata/saved/schema1"

func load(t *testing.T) *results.Results {
	t.Helper()
	r, err := results.Load(savedSweep)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// rendered returns the files by name, having checked that each is well formed.
func rendered(t *testing.T, r *results.Results) map[string]string {
	t.Helper()
	files, err := render(r)
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]string{}
	for _, f := range files {
		byName[f.name] = string(f.data)
		if path.Ext(f.name) != ".svg" {
			continue
		}
		if err := xml.Unmarshal(f.data, new(struct{})); err != nil {
			t.Errorf("%s: %v", f.name, err)
		}
		if bytes.Contains(f.data, []byte("NaN")) || bytes.Contains(f.data, []byte("Inf")) {
			t.Errorf("%s has a coordinate that is not finite", f.name)
		}
	}
	if rows := csvRows(t, byName["runs.csv"]); len(rows) != r.RunCount() {
		t.Errorf("runs.csv has %d rows for %d runs", len(rows), len(r.Runs))
	}
	benchResults(t, byName["bench.txt"])
	return byName
}

func csvRows(t *testing.T, text string) []map[string]string {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var rows []map[string]string
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func benchResults(t *testing.T, text string) map[string][]*benchfmt.Result {
	t.Helper()
	byName := map[string][]*benchfmt.Result{}
	for reader := benchfmt.NewReader(strings.NewReader(text), "bench.txt"); reader.Scan(); {
		switch record := reader.Result().(type) {
		case *benchfmt.SyntaxError:
			t.Error(record)
		case *benchfmt.Result:
			byName[record.Name.String()] = append(byName[record.Name.String()], record.Clone())
		}
	}
	return byName
}

// Each directory beside savedSweep holds what a release wrote.
func TestSavedResultsOpenWhole(t *testing.T) {
	saved, _ := filepath.Glob(filepath.Join(savedSweep, "..", "*", results.FileName))
	if len(saved) < 2 {
		t.Fatalf("found only %v", saved)
	}
	for _, path := range saved {
		r, err := results.LoadFile(path)
		dir := t.TempDir()
		if err != nil || results.Save(dir, r) != nil {
			t.Fatalf("cannot load and save %s: %v", path, err)
		}
		if !holds(readJSON(t, filepath.Join(dir, results.FileName)), withRequestList(readJSON(t, path))) {
			t.Errorf("a field of %s is lost or changed by loading it", path)
		}
		rendered(t, r)
	}
}

func TestASavedSweepKeepsItsVerdicts(t *testing.T) {
	r := load(t)
	for i, rec := range analysis.Analyze(r).Recommendations() {
		if saved := r.Recommendations[i]; !reflect.DeepEqual(rec.Candidate, saved.Candidate) {
			t.Errorf("the verdict was %q and is now %q", saved.Reason, rec.Reason)
		}
	}
	if files := rendered(t, r); len(files) != 4+2*5 {
		t.Errorf("there are %d files, want 4 reports and 5 charts for each load", len(files))
	}
}

func readJSON(t *testing.T, path string) (document map[string]any) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err := errors.Join(err, json.Unmarshal(data, &document)); err != nil {
		t.Fatal(err)
	}
	return document
}

// withRequestList moves the fields of a plan's only request to where they are saved now.
func withRequestList(document map[string]any) map[string]any {
	plan, request := document["plan"].(map[string]any), map[string]any{}
	for _, key := range []string{"url", "method", "header_names", "body_sha256"} {
		if plan[key] != nil {
			request[key] = plan[key]
			delete(plan, key)
		}
	}
	if plan["requests"] == nil && len(request) > 0 {
		plan["requests"] = []any{request}
	}
	return document
}

// holds reports whether JSON value a has all that b has.
func holds(a, b any) bool {
	switch b := b.(type) {
	case map[string]any:
		a, _ := a.(map[string]any)
		for key := range b {
			if !holds(a[key], b[key]) {
				return false
			}
		}
		return true
	case []any:
		a, _ := a.([]any)
		return slices.EqualFunc(a, b, holds)
	}
	return a == b
}

func TestFiguresReachEveryFormat(t *testing.T) {
	r := load(t)
	for i := range r.Runs {
		if run := &r.Runs[i]; run.Candidate == "24" {
			run.RPS, run.P99Ms, run.P90Ms = new(12345.0), new(62.5), nil
		}
	}
	files := rendered(t, r)
	var terminal strings.Builder
	if err := Print(&terminal, io.Discard, r); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"terminal": terminal.String(), "Markdown": files["RESULTS.md"], "page": files[PageName]} {
		if !strings.Contains(text, "12,345") || !strings.Contains(text, "(62.5–62.5)") {
			t.Errorf("the %s lacks a figure or its interval", name)
		}
	}
	rows := csvRows(t, files["runs.csv"])
	row := rows[slices.IndexFunc(rows, func(row map[string]string) bool { return row["candidate"] == "24" && row["rate"] == "" })]
	for name, want := range map[string]string{"gomaxprocs": "24", "round": "1", "rps": "12345", "p90_ms": "", "p99_ms": "62.5", "errors": "0"} {
		if got, ok := row[name]; !ok || got != want {
			t.Errorf("runs.csv has %s %q, want %q", name, got, want)
		}
	}
	runs := benchResults(t, files["bench.txt"])["Sweep/load=closed_loop/procs=24"]
	if len(runs) != 6 {
		t.Fatalf("bench.txt has %d runs:\n%s", len(runs), files["bench.txt"])
	}
	if p99, _ := runs[0].Value("p99-sec"); p99 != 0.0625 {
		t.Errorf("bench.txt has a p99 of %v s", p99)
	}
}

// named returns a small sweep with text wherever a user can put some.
func named(text string, figure float64) *results.Results {
	r := &results.Results{Command: text, Machine: results.Machine{CPUModel: text}, Plan: results.Plan{
		Workload: text, Program: []string{text}, CPUs: 1, Goal: results.GoalP99, Rounds: 6,
		Candidates: []results.Candidate{{Name: text, Env: []string{text}}, {Name: "7", GOMAXPROCS: 7}},
		Loads: []results.LoadSpec{
			{Name: text, Kind: results.Closed},
			{Name: "batch", Kind: results.Batch, Metric: &results.Metric{Name: text}},
		},
	}}
	for round := 1; round <= 6; round++ {
		for _, l := range r.Plan.Loads {
			r.Runs = append(r.Runs,
				results.Run{Candidate: text, Load: l.Name, Round: round, Metric: new(-figure), RPS: &figure, P50Ms: &figure, P99Ms: new(figure / float64(round))},
				results.Run{Candidate: "7", Load: l.Name, Round: round, Failure: text})
		}
	}
	return r
}

func TestTextStaysText(t *testing.T) {
	for _, text := range []string{
		"=1+1", " @SUM(A1)", "a;-2", "<b>bold</b> &amp;", "a|b", "**x** _y_ ~~z~~ `c` ````", "[l](l) ![i](i)",
		"http://example.test www.example.test", "two\nlines", "\x1b[2J\u202e", `back\`, "日本語",
	} {
		r := named(text, 5)
		files := rendered(t, r)
		for name, content := range files {
			if strings.ContainsAny(content, "\x1b\u202e") || slices.Contains([]string{".svg", ".html"}, path.Ext(name)) && strings.Contains(content, "<b>") {
				t.Errorf("%q is live in %s", text, name)
			}
		}
		for _, row := range csvRows(t, files["runs.csv"]) {
			for part := range strings.SplitSeq(row["candidate"]+";"+row["load"]+";"+row["failure"], ";") {
				if strings.IndexAny(strings.TrimSpace(part), "=+-@") == 0 {
					t.Errorf("%q is a formula in runs.csv", text)
				}
			}
		}
		var page bytes.Buffer
		if err := goldmark.New(goldmark.WithExtensions(extension.GFM)).Convert([]byte(files["RESULTS.md"]), &page); err != nil {
			t.Fatal(err)
		}
		shown := html.UnescapeString(page.String())
		if !strings.Contains(shown, ">"+strings.TrimSpace(cli.Printable(text))+"</td>") || strings.Contains(page.String(), "<a ") ||
			strings.Contains(page.String(), "raw HTML") || strings.Count(page.String(), "<pre>") != 1 {
			t.Errorf("%q is markup in RESULTS.md:\n%s", text, &page)
		}
		var terminal strings.Builder
		if err := Print(&terminal, &terminal, r); err != nil || strings.ContainsAny(terminal.String(), "\x1b\u202e") {
			t.Errorf("%q is live in the terminal (%v)", text, err)
		}
	}
}

func TestBenchNamesStayApart(t *testing.T) {
	names := benchNames{}
	if got := []string{names.of("a b"), names.of("a-b"), names.of("a b")}; !slices.Equal(got, []string{"a_b", "a_b_", "a_b"}) {
		t.Errorf("the names are %q", got)
	}
}

func TestLimitPosition(t *testing.T) {
	var numbers []*analysis.Candidate
	for _, n := range []int{1, 2, 4} {
		numbers = append(numbers, &analysis.Candidate{Candidate: results.Candidate{GOMAXPROCS: n}})
	}
	for cpuLimit, want := range map[float64]float64{0.5: -0.4, 1: 0, 1.5: 0.5, 3: 1.5, 4: 2, 8: 2.4} {
		if got := limitPosition(numbers, cpuLimit); got != want {
			t.Errorf("a CPU limit of %v is at %v, want %v", cpuLimit, got, want)
		}
	}
}

func TestTicksEncloseTheData(t *testing.T) {
	values := []float64{0, 1e-300, 0.003, 1, 1.9, 20, 999, 44715, 1e18}
	for i, low := range values {
		for _, high := range values[i:] {
			for name, ticks := range map[string][]tick{"linear": linearTicks(low, high), "log": logTicks(low, high)} {
				if len(ticks) < 2 || len(ticks) > 12 || ticks[0].value > max(low, minAxisValue) || ticks[len(ticks)-1].value < high {
					t.Errorf("%s ticks from %v to %v are %v", name, low, high, ticks)
				}
			}
		}
	}
}

// Whatever can be saved can be reported.
func FuzzReport(f *testing.F) {
	for _, figure := range []float64{0, 5e-324, 0.001, 1, 1e18} {
		f.Add("name", figure)
	}
	f.Add(strings.Repeat("W", results.MaxNameBytes), 3.0)
	f.Add("\xff\ufffe \t", 3.0)
	f.Fuzz(func(t *testing.T, text string, figure float64) {
		if r := named(text, figure); results.Save(t.TempDir(), r) == nil {
			rendered(t, r)
		}
	})
}

func TestReleasedResultsCanBeCompared(t *testing.T) {
	saved, err := results.Load(savedSweep)
	if err != nil {
		t.Fatal(err)
	}
	changes, err := analysis.CompareResults(saved, saved, analysis.ChangeOptions{})
	if err != nil {
		t.Fatal(err)
	}
	// p99, throughput, CPU and memory.
	if want := 4 * len(saved.Plan.Candidates) * len(saved.Plan.Loads); len(changes.Rows) != want || len(changes.Warnings) > 0 || changes.Outcome() == analysis.Worse {
		t.Errorf("want %d rows, got %+v", want, NewComparison(changes))
	}
}
