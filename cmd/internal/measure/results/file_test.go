package results

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const small = `{"schema": 1, "command": "fitprocs sweep", "machine": {"cpus": 2},
"plan": {"candidates": [{"name": "1", "gomaxprocs": 1}], "loads": [{"name": "l", "kind": "closed"}], "goal": "p99", "rounds": 6},
"runs": [{"candidate": "1", "load": "l", "round": 1, "rps": 5, "errors": 0}], "recommendations": [], "warnings": []}`

func mustParse(t *testing.T) *Results {
	t.Helper()
	r, err := parse([]byte(small))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestSaveKeepsAbsentApartFromZero(t *testing.T) {
	dir, r := t.TempDir(), mustParse(t)
	if _, err := Load(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an empty directory gives %v", err)
	}
	if err := Save(dir, r); err != nil {
		t.Fatal(err)
	}
	back, err := Load(dir)
	if err != nil || !reflect.DeepEqual(back, r) || back.Runs[0].Errors == nil || back.Runs[0].P99Ms != nil {
		t.Errorf("read back %+v, %v", back, err)
	}
}

func TestLoadReadsWhatWindowsSaves(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(small)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"\ufeff" + strings.ReplaceAll(small, "\n", "\r\n"), utf16} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, FileName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if r, err := Load(dir); err != nil || !reflect.DeepEqual(r, mustParse(t)) {
			t.Errorf("%.20q gives %+v, %v", text, r, err)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{small, "", "line 1 is not JSON"},
		{small, `{"schema": 1, "cpu": {}}`, "no sweep wrote it"},
		{small, `{"schema": 2, "plan": 7}`, "upgrade fitprocs"},
		{small, strings.Repeat(" ", maxFileBytes+1), "over 64 MiB"},
		{`"warnings": []`, `"warnings": [` + strings.Repeat("{},", maxValues) + "{}]", "more values"},
		{`"warnings": []}`, `"warn`, "line 3 is not JSON"},
		{`"rps": 5`, `"rps": "5"`, `line 3 has an unexpected string for "runs.rps"`},
		{`"rps": 5`, `"rps": -5`, "run 1: rps is -5"},
		{`"rps": 5`, `"gc": {"pause_max_ms": 1e300}`, "pause_max_ms is 1e+300"},
		{`"rps": 5`, `"curve": [{"percentile": 101}]`, "percentile above 100"},
		{`"candidate": "1"`, `"candidate": "9"`, `candidate "9" is not in the plan`},
		{`"load": "l"`, `"load": "m"`, `load "m" is not in the plan`},
		{`"round": 1`, `"round": 0`, "round 0"},
		{`"errors": 0}`, `"errors": 0}, {"candidate": "1", "load": "l", "round": 1}`, "run 2 repeats round 1"},
		{`"gomaxprocs": 1}`, `"gomaxprocs": 1}, {"name": "1"}`, "appears twice"},
		{`"closed"`, `"open"`, "has no rate"},
		{`"p99"`, `"mean"`, "not p99, p50, throughput"},
	} {
		if _, err := parse([]byte(strings.Replace(small, c.old, c.new, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q gives %v, want %q", c.new, err, c.want)
		}
	}
}

func TestSaveRefusesWhatCouldNotBeLoaded(t *testing.T) {
	dir, r := t.TempDir(), mustParse(t)
	if err := Save(dir, r); err != nil {
		t.Fatal(err)
	}
	r.Runs[0].RPS = new(math.NaN())
	if err := Save(dir, r); err == nil || !strings.Contains(err.Error(), "rps is NaN") {
		t.Errorf("Save gives %v", err)
	}
	if back, err := Load(dir); err != nil || *back.Runs[0].RPS != 5 {
		t.Errorf("the earlier results became %+v, %v", back, err)
	}
}

func TestConflicts(t *testing.T) {
	saved := mustParse(t).Plan
	next := mustParse(t).Plan
	next.Rounds, next.Seed, next.Goal, next.Env = 9, 9, GoalP50, []string{}
	if got := saved.Conflicts(next); len(got) > 0 {
		t.Errorf("more rounds conflict in %v", got)
	}
	next.CPUs, next.Loads[0].Connections = 2, 4
	if got := saved.Conflicts(next); !slices.Equal(got, []string{"cpus", "loads"}) {
		t.Errorf("another quota and load conflict in %v", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(small))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := parse(data)
		if err != nil {
			return
		}
		first, err := json.Marshal(r)
		if err != nil {
			t.Fatal(err)
		}
		if r, err = parse(first); err != nil {
			t.Fatalf("what was accepted is refused once saved: %v", err)
		}
		if second, _ := json.Marshal(r); !bytes.Equal(first, second) {
			t.Errorf("%s became %s", first, second)
		}
	})
}

func TestEarlierFormsOfAPlanAreConverted(t *testing.T) {
	const only = `"url": "http://h/a", "method": "POST", "header_names": ["X"], "body_sha256": "ab", `
	const several = `"requests": [{"url": "http://h/a", "method": "POST", "weight": 9}, {"url": "http://h/b", "method": "GET", "weight": 1}], `
	for fields, want := range map[string]string{
		"":                                 "[] [] false",
		`"method": "GET", `:                "[{ GET []  1}] [] false",
		only:                               "[{http://h/a POST [X] ab 1}] [] false",
		only + several:                     "[{http://h/a POST []  9} {http://h/b GET []  1}] [] false",
		`"env": ["A=1", "SWEEP_DEMO=1"], `: "[] [A=1] true",
	} {
		r, err := parse([]byte(strings.Replace(small, `"goal"`, fields+`"goal"`, 1)))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(r.Plan.Requests, r.Plan.Env, r.Plan.Demo); got != want {
			t.Errorf("%s gives %s, want %s", fields, got, want)
		}
	}
}
