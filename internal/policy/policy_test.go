package policy

import (
	"math/rand"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/settings"
)

func TestProcs(t *testing.T) {
	for _, c := range []struct {
		rules  settings.Settings
		cpu    CPU
		want   int
		reason string
	}{
		{settings.Defaults(), CPU{Usable: 8}, 0, "no CPU limit is visible"},
		{settings.Defaults(), CPU{Quota: 1, Usable: 8}, 1, "CPU limit of 1"},
		{settings.Defaults(), CPU{Quota: 0.2, Usable: 8}, 1, "CPU limit of 0.2, rounded up"},
		{settings.Defaults(), CPU{Quota: 10, Usable: 5}, 5, "CPU limit of 10, lowered to 5, the number of usable CPUs"},
		{settings.Defaults(), CPU{Request: 1.2, Usable: 8}, 3, "no CPU limit, so 2 times the CPU request of 1.2, rounded up"},
		{settings.Defaults(), CPU{Quota: 4, Request: 1, Usable: 8}, 4, "CPU limit of 4"},
		{settings.Settings{Round: settings.Down}, CPU{Quota: 0.5, Usable: 8}, 1, "CPU limit of 0.5, rounded down, raised to the minimum of 1"},
		{settings.Settings{Round: settings.Nearest}, CPU{Quota: 2.4, Usable: 8}, 2, "CPU limit of 2.4, rounded to the nearest whole number"},
		{settings.Settings{Round: settings.Down, CPUReserve: 0.3}, CPU{Quota: 2.3, Usable: 8}, 2, "CPU limit of 2.3 minus a reserve of 0.3"},
		{settings.Settings{Round: settings.Up, CPUReserve: 0.2}, CPU{Quota: 3.2, Usable: 8}, 3, "CPU limit of 3.2 minus a reserve of 0.2"},
		{settings.Settings{Round: settings.Up, Max: 3}, CPU{Quota: 6, Usable: 8}, 3, "CPU limit of 6, lowered to the maximum of 3"},
	} {
		if got, reason := Procs(c.rules, c.cpu); got != c.want || reason != c.reason {
			t.Errorf("%+v, %+v: %d, %q", c.rules, c.cpu, got, reason)
		}
	}
}

func TestProcsIsBoundedAndRisesWithTheQuota(t *testing.T) {
	rng := rand.New(rand.NewSource(1))
	for i := 0; i < 5000; i++ {
		r := settings.Settings{Round: []settings.Rounding{settings.Up, settings.Down, settings.Nearest}[rng.Intn(3)], Min: 1 + rng.Intn(4), CPUReserve: rng.Float64() * 3}
		r.Max = r.Min + rng.Intn(40)
		cpu := CPU{Quota: 0.001 + rng.ExpFloat64()*8, Usable: 1 + rng.Intn(64)}
		got, _ := Procs(r, cpu)
		more, _ := Procs(r, CPU{Quota: cpu.Quota + rng.Float64(), Usable: cpu.Usable})
		if got < r.Min || got > r.Max || got > max(cpu.Usable, r.Min) || more < got {
			t.Fatalf("%+v, %+v: %d, and %d with more quota", r, cpu, got, more)
		}
	}
}

const mib = 1 << 20

func memory(s settings.Settings, limit int64, problems *settings.Problems) Wanted {
	p := Decide(Inputs{Settings: s, Reading: limits.Reading{Memory: limits.Memory{State: limits.Limited, Bytes: limit}}})
	*problems = p.Problems
	return p.Memory.Wanted
}

func TestMemory(t *testing.T) {
	for _, c := range []struct {
		ratio                float64
		reserve, limit, want int64
		warning              string
	}{
		{0.9, 0, 768 * mib, 724775731, ""},
		{settings.MemoryOff, 0, 1000 * mib, 0, ""},
		{0.5, 200 * mib, 1000 * mib, 400 * mib, ""},
		{1, 0, 1<<63 - 1, 1 << 62, ""},
		{0.5, 0, 20 * mib, 10 * mib, ""},
		// A value that would leave the program too little is not set.
		{0.5, 1000 * mib, 1000 * mib, 500 * mib, "bad FITPROCS_MEMORY_RESERVE"},
		{0.5, 999 * mib, 1000 * mib, 500 * mib, "bad FITPROCS_MEMORY_RESERVE"},
		{0.5, 256e6, 256 * mib, 128 * mib, "bad FITPROCS_MEMORY_RESERVE"},
		{0.009, 100 * mib, 1100 * mib, 900 * mib, "bad FITPROCS_MEMORY_RATIO"},
		{0.9, 0, 6 * mib, 0, "GOMEMLIMIT is not set"},
		{0.9, 0, 0, 0, "GOMEMLIMIT is not set"},
		// A value that may be too little is set, with a warning.
		{1, 1e9, 1 << 30, 1<<30 - 1e9, "GOMEMLIMIT is only 70.3MiB"},
	} {
		var p settings.Problems
		got := memory(settings.Settings{MemoryRatio: c.ratio, MemoryReserve: c.reserve}, c.limit, &p)
		if warnings := strings.Join(p.Warnings, "\n"); got.Value != c.want || !strings.HasPrefix(warnings, c.warning) || (warnings == "") != (c.warning == "") {
			t.Errorf("%+v: %d, %q", c, got.Value, warnings)
		}
	}
}

func TestNoSettingsGiveATinyGOMEMLIMIT(t *testing.T) {
	rng := rand.New(rand.NewSource(1))
	for i := 0; i < 5000; i++ {
		limit := rng.Int63n(1 << (20 + rng.Intn(16)))
		s := settings.Settings{MemoryRatio: 1 / (1 + rng.ExpFloat64()*float64(rng.Intn(100))), MemoryReserve: max(limit-rng.Int63n(1<<(10+rng.Intn(26))), 0)}
		var p settings.Problems
		got := memory(s, limit, &p).Value
		if got > limit || got != 0 && got < minGOMEMLIMIT || got < limit/11 && p.Warnings == nil {
			t.Fatalf("%+v under %d: %d, %q", s, limit, got, p.Warnings)
		}
	}
}

func TestMillicoresWithoutTheirUnit(t *testing.T) {
	r := limits.Reading{CPU: limits.CPU{State: limits.Limited, Cores: 4}, CPUs: 8}
	for variable, set := range map[string]func(*settings.Settings, float64){
		"FITPROCS_CPU_LIMIT":   func(s *settings.Settings, n float64) { s.CPULimit.Value = n },
		"FITPROCS_CPU_REQUEST": func(s *settings.Settings, n float64) { s.CPURequest.Value = n },
		"FITPROCS_CPU_RESERVE": func(s *settings.Settings, n float64) { s.CPUReserve = n },
	} {
		s := settings.Defaults()
		set(&s, 500)
		p := Decide(Inputs{Settings: s, Reading: r})
		d := p.Problems
		if p.Procs.Value != 4 || len(d.Warnings) != 1 || !strings.HasPrefix(d.Warnings[0], variable) || !strings.Contains(d.Warnings[0], "divisor: 1m") {
			t.Errorf("%s=500: %+v", variable, d)
		}
		if set(&s, 3); Decide(Inputs{Settings: s, Reading: r}).Problems.Warnings != nil {
			t.Errorf("%s=3 was warned of", variable)
		}
	}
}

func TestAdaptiveModesRange(t *testing.T) {
	for _, c := range []struct {
		limit, reserve   float64
		min, max, usable int
		narrow, wide     int
	}{
		{0.2, 0, 1, 0, 64, 1, 2},
		{1, 0, 1, 0, 64, 1, 2},
		{1.5, 0, 1, 0, 64, 1, 3},
		{8, 0, 1, 0, 12, 8, 12},
		{2.3, 0.3, 1, 0, 64, 2, 4},
		{1, 3, 1, 0, 64, 1, 2},
		{2, 0, 3, 0, 64, 3, 4},
		{1, 0, 1, 6, 64, 1, 6},
		{1.5, 0, 1, 100, 64, 1, 12},
		// No choice to make.
		{1, 0, 1, 0, 1, 0, 0},
		{1, 0, 3, 0, 64, 0, 0},
	} {
		s := settings.Defaults()
		s.Mode, s.CPUReserve, s.Min, s.Max = settings.Adaptive, c.reserve, c.min, c.max
		p := Decide(Inputs{Settings: s, Reading: limits.Reading{CPU: limits.CPU{State: limits.Limited, Cores: c.limit}, CPUs: c.usable}})
		narrow, wide := 0, 0
		if p.Adaptive != (Adaptive{}) {
			narrow, wide = p.Adaptive.Narrowest(), int(p.FirstProcs())
		}
		if narrow != c.narrow || wide != c.wide {
			t.Errorf("%+v: %d to %d", c, narrow, wide)
		}
	}
}
