// Package dropin checks that the drop-in behaves like automaxprocs v1.6.0, by running
// both in the same real cgroups.
package dropin

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var timestamp = regexp.MustCompile(`(?m)^\d{4}/\d\d/\d\d \d\d:\d\d:\d\d `)

// run returns the standard output and error of one of ./programs, with timestamps
// masked.
func run(t testing.TB, g *testenv.Cgroup, env []string, name string, args ...string) string {
	t.Helper()
	cmd := g.Command(testenv.Build(t, "github.com/fitprocs/fitprocs/e2e/dropin/programs/"+name), args...)
	cmd.Env = append(cmd.Env, env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
	return timestamp.ReplaceAllString(string(out), "TIME ")
}

func wantSame(t *testing.T, ours, theirs, line string) {
	t.Helper()
	if ours != theirs {
		t.Errorf("the drop-in gives\n%s\nand automaxprocs\n%s", ours, theirs)
	}
	if !strings.Contains(ours, line) {
		t.Errorf("want %q in\n%s", line, ours)
	}
}

func TestSameAsAutomaxprocs(t *testing.T) {
	const (
		undefined = "CPU quota undefined"
		minimum   = "using minimum allowed GOMAXPROCS"
		fromQuota = "determined from CPU quota"
		honoured  = "as set in environment"
	)
	for _, c := range []struct {
		quota float64
		env   []string
		line  string
	}{
		{0, nil, undefined},
		{0.2, nil, minimum},
		{0.99, nil, minimum},
		{1, nil, fromQuota},
		{1.5, nil, fromQuota},
		{2, nil, fromQuota},
		{100.5, nil, fromQuota},
		{1, []string{"GODEBUG=containermaxprocs=0,updatemaxprocs=0"}, fromQuota},
		{1.5, []string{"FITPROCS_MODE=off", "FITPROCS_MIN=3", "FITPROCS_MEMORY_LIMIT=1Gi"}, fromQuota},
		{0, []string{"GOMAXPROCS=3"}, honoured},
		{1, []string{"GOMAXPROCS=3"}, honoured},
		{1, []string{"GOMAXPROCS="}, honoured},
		{1, []string{"GOMAXPROCS=0"}, honoured},
		{1, []string{"GOMAXPROCS=1.5"}, honoured},
		{1, []string{"GOMAXPROCS= \"500m\"\n%d"}, honoured},
	} {
		t.Run(fmt.Sprintf("quota %v %q", c.quota, c.env), func(t *testing.T) {
			g := testenv.NewCgroup(t, c.quota)
			wantSame(t, run(t, g, c.env, "compare", "ours"), run(t, g, c.env, "compare", "theirs"), c.line)
			wantSame(t, run(t, g, c.env, "ours"), run(t, g, c.env, "theirs"), c.line)
		})
	}
}

// This is the only intended difference from automaxprocs.
func TestFindsQuotaOnParent(t *testing.T) {
	inherited, own := testenv.NewCgroup(t, 1.5).Child(t, 0), testenv.NewCgroup(t, 1.5)
	wantSame(t, run(t, inherited, nil, "ours"), run(t, own, nil, "theirs"), "GOMAXPROCS=1: determined from CPU quota")
	if theirs := run(t, inherited, nil, "theirs"); !strings.Contains(theirs, "CPU quota undefined") {
		t.Errorf("automaxprocs finds it too, so the docs are wrong: %s", theirs)
	}
}

// BenchmarkSet calls both in turn under a real CPU limit. The targets are 0.7 for
// time-ratio and 0.2 for allocs-ratio. control-ratio compares automaxprocs with itself,
// to show the noise.
func BenchmarkSet(b *testing.B) {
	g := testenv.NewCgroup(b, 1.5)
	run(b, g, nil, "compare", "time", "1") // builds it
	b.ResetTimer()
	var costs struct {
		Ours, Theirs, Control struct{ Nanoseconds, Allocations float64 }
	}
	if err := json.Unmarshal([]byte(run(b, g, nil, "compare", "time", strconv.Itoa(b.N))), &costs); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(costs.Ours.Nanoseconds, "ns/op")
	b.ReportMetric(costs.Ours.Allocations, "allocs/op")
	b.ReportMetric(costs.Theirs.Nanoseconds, "automaxprocs-ns/op")
	b.ReportMetric(costs.Theirs.Allocations, "automaxprocs-allocs/op")
	b.ReportMetric(costs.Ours.Nanoseconds/costs.Theirs.Nanoseconds, "time-ratio")
	b.ReportMetric(costs.Ours.Allocations/costs.Theirs.Allocations, "allocs-ratio")
	b.ReportMetric(costs.Control.Nanoseconds/costs.Theirs.Nanoseconds, "control-ratio")
}
