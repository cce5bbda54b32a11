package doctor

import (
	"fmt"
	"math"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/policy"
)

// memoryCase describes a process on a machine with 8 GiB. Sizes are in MiB, and 0 is none.
type memoryCase struct {
	max, high, node int64
	others          int64 // used in its cgroup by the rest
	soft            float64
	held, mapped    int64
	gogcOff         bool
}

func (c memoryCase) snapshot() *inspect.Snapshot {
	s := bigHost{version: "go1.26.0", procs: 64}.snapshot()
	s.Live.MemoryLimit, s.Live.GOGC = new(int64(math.MaxInt64)), new(100)
	if c.soft > 0 {
		*s.Live.MemoryLimit = int64(c.soft * (1 << 20))
		s.Env["GOMEMLIMIT"] = fmt.Sprint(*s.Live.MemoryLimit)
	}
	if c.gogcOff {
		*s.Live.GOGC, s.Env["GOGC"] = -1, "off"
	}
	s.Anonymous, s.RSS, s.InPod = c.held<<20, (c.held+c.mapped)<<20, c.node > 0
	bytes := func(mib int64) int64 {
		if mib == 0 {
			return -1
		}
		if l := &s.Limits.Memory; l.State == limits.None || mib<<20 < l.Bytes {
			*l = limits.Memory{State: limits.Limited, Bytes: mib << 20}
		}
		return mib << 20
	}
	s.Limits.MachineMemory = 8 << 30
	s.Limits.MemoryChain = []inspect.MemoryLevel{
		{Cgroup: inspect.Cgroup{Path: "/pods/app", File: "app"}, Max: bytes(c.max), High: bytes(c.high), Used: (c.held + c.others) << 20},
		{Cgroup: inspect.Cgroup{Path: "/pods", File: "pods", AbovePod: true}, Max: bytes(c.node), High: -1},
	}
	return s
}

func TestMemory(t *testing.T) {
	const tooHigh, tooLow = "warning:memory-limit-too-high", "warning:memory-limit-too-low"
	for _, c := range []struct {
		name       string
		memory     memoryCase
		want       string
		gomemlimit float64 // that the fix sets
	}{
		{"none", memoryCase{max: 1024, held: 400}, "info:no-memory-limit", 921},
		{"none, and half full", memoryCase{max: 1024, held: 512}, "warning:no-memory-limit", 921},
		{"right", memoryCase{max: 1000, soft: 900, held: 880, others: 20}, "", 0},
		{"a lost unit", memoryCase{max: 512, soft: 512.0 / (1 << 20), held: 2}, "error:memory-limit-too-low", 460},
		{"outgrown", memoryCase{max: 512, soft: 24, held: 40}, tooLow, 460},
		{"outgrown, with no limit", memoryCase{soft: 24, held: 100}, tooLow, 7372},
		{"outgrown, with the limit", memoryCase{max: 100, soft: 50, held: 96}, tooLow, 129},
		{"mapped files are no garbage", memoryCase{max: 512, soft: 24, held: 10, mapped: 300}, "", 0},
		{"a neighbour holds half", memoryCase{max: 1000, soft: 900, held: 10, others: 500}, tooHigh, 450},
		{"above the machine", memoryCase{soft: 16384, held: 100}, tooHigh, 7372},
		{"the node's limit is not the container's", memoryCase{node: 4096, held: 3000}, "", 0},
		{"nor is nearly all of it a fault", memoryCase{node: 4096, soft: 4000}, "", 0},
		{"above the node", memoryCase{node: 4096, soft: 5000, held: 100}, tooHigh, 3686},
		{"memory.high made from the node's", memoryCase{node: 4096, high: 3700, held: 10}, "", 0},
		{"just under memory.high", memoryCase{max: 1000, high: 910, soft: 900}, "", 0},
		{"above memory.high", memoryCase{max: 1000, high: 500, soft: 900}, tooHigh, 450},
		{"only memory.high", memoryCase{high: 500}, "info:no-memory-limit", 450},
		{"no collections", memoryCase{max: 1024, gogcOff: true}, "error:gc-off info:no-memory-limit", 921},
		{"no collections, and no limit", memoryCase{gogcOff: true}, "warning:gc-off", 0},
		{"collections by GOMEMLIMIT alone", memoryCase{max: 1000, soft: 900, gogcOff: true}, "", 0},
	} {
		p := diagnose(c.memory.snapshot())[0]
		if got := summary(p); got != c.want || p.Memory.Bytes != c.memory.max<<20 {
			t.Errorf("%s: got %q under %+v, want %q", c.name, got, p.Memory, c.want)
			continue
		}
		if c.gomemlimit == 0 {
			continue
		}
		change := p.Findings[0].Change
		if got := change.Set["GOMEMLIMIT"]; got != fmt.Sprint(c.gomemlimit, "MiB") {
			t.Errorf("%s: the fix sets %q, want %vMiB", c.name, got, c.gomemlimit)
		}
		c.memory.soft, c.memory.max = c.gomemlimit, max(c.memory.max, change.MemoryLimit>>20)
		if got := summary(diagnose(c.memory.snapshot())[0]); got != "" {
			t.Errorf("%s: the fix leaves %s", c.name, got)
		}
	}
}

// A value from fitprocs exec goes stale in a resize. Setting the variable would keep
// it from ever being chosen again.
func TestAStaleValueFromExecNeedsOnlyARestart(t *testing.T) {
	viaExec := func(c memoryCase) *inspect.Snapshot {
		s := c.snapshot()
		s.Env[mark.ExecVariable], s.Plan.Memory.Wanted = "GOMEMLIMIT="+s.Env["GOMEMLIMIT"], policy.DefaultMemory(c.max<<20)
		return s
	}
	procs := map[string]string{"GOMAXPROCS": "16", mark.ExecVariable: "GOMAXPROCS=16"}
	for name, c := range map[string]struct {
		snapshot *inspect.Snapshot
		restart  bool
	}{
		"less CPU":                  {bigHost{version: "go1.26.0", quota: 4, procs: 16, custom: new(true), env: procs}.snapshot(), true},
		"more CPU":                  {bigHost{version: "go1.26.0", quota: 32, procs: 16, custom: new(true), env: procs}.snapshot(), true},
		"less memory":               {viaExec(memoryCase{max: 500, soft: 900, held: 10}), true},
		"more memory":               {viaExec(memoryCase{max: 1000, soft: 90, held: 200}), true},
		"less, and a neighbour too": {viaExec(memoryCase{max: 500, soft: 900, held: 10, others: 250}), false},
		"less than it uses":         {viaExec(memoryCase{max: 100, soft: 900, held: 96}), false},
	} {
		findings := diagnose(c.snapshot)[0].Findings
		if len(findings) != 1 || findings[0].Change.Restart != c.restart || findings[0].Change.AltersVariables() == c.restart {
			t.Errorf("%s: got %+v", name, findings)
		}
	}
}

func TestGoProcessesDivideAMemoryLimit(t *testing.T) {
	for soft, want := range map[float64]string{900: "warning:memory-limit-too-high", 450: ""} {
		c := memoryCase{max: 1000, soft: soft, held: 10, others: 10}
		for _, p := range diagnose(c.snapshot(), c.snapshot()) {
			if got := summary(p); got != want || got != "" && p.Findings[0].Change.Set["GOMEMLIMIT"] != "450MiB" {
				t.Errorf("%v each: got %+v", soft, p.Findings)
			}
		}
	}
}

func TestAGOMEMLIMITThatFollowsTheUseIsNoFault(t *testing.T) {
	for name, c := range map[string]struct {
		memoryCase
		findings int
	}{
		"above the limit, for a ballast": {memoryCase{max: 256, soft: 470, held: 60}, 0},
		"lowered by C memory":            {memoryCase{max: 256, soft: 110, held: 220}, 0},
		"lowered by a neighbour":         {memoryCase{max: 1000, soft: 420, held: 10, others: 600}, 0},
		"outgrown all the same":          {memoryCase{max: 1000, soft: 900, held: 995}, 1},
	} {
		s := c.snapshot()
		delete(s.Env, "GOMEMLIMIT")
		s.Live.Mark.Flags = mark.Running | mark.SetsMemory | mark.FollowsMemoryUse
		if got := diagnose(s)[0].Findings; len(got) != c.findings {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
