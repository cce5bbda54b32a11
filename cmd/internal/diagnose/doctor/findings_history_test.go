package doctor

import (
	"math"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
)

func TestThrottlingInThePast(t *testing.T) {
	for name, c := range map[string]struct {
		age, usage         time.Duration
		periods, throttled int64
		want               string
		newLimit           float64
	}{
		"in bursts":       {time.Hour, 600 * time.Second, 2000, 1000, "warning:throttled-earlier", 1},
		"now and then":    {time.Hour, 600 * time.Second, 10000, 1000, "info:throttled-earlier", 1},
		"seldom":          {time.Hour, 600 * time.Second, 36000, 1000, "", 0},
		"at its start":    {time.Hour, 3 * time.Second, 60, 50, "", 0},
		"only just begun": {2 * time.Second, time.Second, 19, 19, "", 0},
		"before a resize": {time.Hour, 30 * time.Second, 2000, 1000, "", 0},
		"without a pause": {100 * time.Second, 50 * time.Second, 1000, 990, "warning:throttled-earlier", 0.8},
		"of unknown age":  {0, 600 * time.Second, 2000, 1000, "", 0},
	} {
		s := bigHost{version: "go1.22.0", quota: 0.5, procs: 1}.snapshot()
		level := &s.Limits.CPUChain[0]
		s.History.Age, level.Usage = c.age, c.usage
		level.Throttling = cgroup.Throttling{Periods: c.periods, ThrottledPeriods: c.throttled, ThrottledTime: time.Duration(c.throttled) * 50 * time.Millisecond}
		p := diagnose(s)[0]
		if got := summary(p); got != c.want || got != "" && p.Findings[0].Change.CPULimit != c.newLimit {
			t.Errorf("%s: got %+v, want %q and a limit of %v", name, p.Findings, c.want, c.newLimit)
		}
		if name == "in bursts" && math.Abs(WorthOf(p.Findings).Waiting-50.0/3600) > 1e-9 {
			t.Errorf("worth %+v", WorthOf(p.Findings))
		}
	}
}

func TestABurstGetsACPUForEachThread(t *testing.T) {
	for name, c := range map[string]struct {
		procs    int
		stopped  time.Duration // in each throttled period, over all the threads
		newLimit float64
	}{
		"one thread on an idle machine": {1, 80 * time.Millisecond, 1},
		"one thread on a busy machine":  {1, 40 * time.Millisecond, 1},
		"two threads on a busy machine": {2, 120 * time.Millisecond, 2},
		"one thread at work out of two": {2, 78 * time.Millisecond, 1},
		"more threads than run Go code": {1, 150 * time.Millisecond, 1},
	} {
		s := bigHost{version: "go1.22.0", quota: 0.2, procs: c.procs}.snapshot()
		level := &s.Limits.CPUChain[0]
		s.History.Age, level.Usage = time.Hour, 200*time.Second
		level.Throttling = cgroup.Throttling{Periods: 12000, ThrottledPeriods: 10000, ThrottledTime: 10000 * c.stopped}
		if p := diagnose(s)[0]; len(p.Findings) == 0 || p.Findings[0].Change.CPULimit != c.newLimit {
			t.Errorf("%s: got %+v, want a limit of %v", name, p.Findings, c.newLimit)
		}
	}
}

func TestMemoryInThePast(t *testing.T) {
	fitted := memoryCase{max: 1000, soft: 900, held: 100}
	for name, c := range map[string]struct {
		memory   memoryCase
		history  inspect.History
		want     string
		newLimit int64 // in MiB
	}{
		"killed last night":      {fitted, inspect.History{Kills: inspect.Kills{Count: 2, Limit: 1000 << 20, Ago: 8 * time.Hour}}, "warning:oom-killed", 1500},
		"at an unknown time":     {fitted, inspect.History{Kills: inspect.Kills{Count: 1}}, "warning:oom-killed", 1500},
		"last month":             {fitted, inspect.History{Kills: inspect.Kills{Count: 1, Ago: 720 * time.Hour}}, "info:oom-killed", 0},
		"under a lower limit":    {fitted, inspect.History{Kills: inspect.Kills{Count: 1, Limit: 500 << 20}}, "info:oom-killed", 0},
		"by a full machine":      {memoryCase{held: 100}, inspect.History{Kills: inspect.Kills{Count: 1}}, "warning:oom-killed", 0},
		"the same, with a limit": {fitted, inspect.History{Kills: inspect.Kills{Count: 1, OnFullMachine: true}}, "warning:oom-killed", 0},
		"files that were mapped": {memoryCase{max: 1000, soft: 900, held: 100, mapped: 300}, inspect.History{Peak: 980 << 20}, "", 0},
		"restarted":              {fitted, inspect.History{Restarts: 3}, "info:restarted", 0},
		"close to the limit":     {fitted, inspect.History{Peak: 980 << 20}, "warning:memory-peak", 1470},
		"up to GOMEMLIMIT":       {fitted, inspect.History{Peak: 910 << 20}, "", 0},
		"a peak with no limit":   {memoryCase{max: 1000, held: 100}, inspect.History{Peak: 980 << 20}, "warning:no-memory-limit", 0},
	} {
		s := c.memory.snapshot()
		s.History = c.history
		p := diagnose(s)[0]
		if got := summary(p); got != c.want || got != "" && (p.Findings[0].Change.MemoryLimit != c.newLimit<<20 || p.Findings[0].Fix == "") {
			t.Errorf("%s: got %+v, want %q and a limit of %d MiB", name, p.Findings, c.want, c.newLimit)
		}
	}
}

func TestAKillOfAProgramWithoutGOMEMLIMITRaisesOnlyTheLimit(t *testing.T) {
	old, off := memoryCase{max: 1000, held: 100}.snapshot(), memoryCase{max: 1000, held: 100}.snapshot()
	old.Binary.Toolchain.Minor, off.Env["GOMEMLIMIT"] = 18, "off"
	for _, s := range []*inspect.Snapshot{old, off} {
		s.History.Kills.Count = 1
		if change := diagnose(s)[0].Findings[0].Change; change.MemoryLimit != 1500<<20 || change.AltersVariables() {
			t.Errorf("got %+v", change)
		}
	}
}

func TestAKillCountsOnceAndItsFixWins(t *testing.T) {
	large, small := collecting(memoryCase{max: 1000, held: 100}, 10), collecting(memoryCase{max: 1000, held: 50}, 10)
	large.History.Kills.Count, small.History.Kills.Count = 1, 1
	rows := diagnose(large, small)
	if summary(rows[0]) != "warning:oom-killed info:no-memory-limit" || summary(rows[1]) != "info:no-memory-limit" {
		t.Fatalf("got %q and %q", summary(rows[0]), summary(rows[1]))
	}
	raised := rows[0].Findings[0].Change
	merged := Merge(rows[1].Findings[0].Change, raised, set("GOGC", 400, ""))
	if len(merged.Set) != 1 || merged.Set["GOMEMLIMIT"] != raised.Set["GOMEMLIMIT"] {
		t.Errorf("got %+v, want %+v", merged, raised)
	}
}
