package doctor

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/gobinary"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// bigHost describes a process on a simulated host with 64 CPUs, for the cases that a
// small machine cannot produce. The e2e module tests real processes.
type bigHost struct {
	version   string
	links     gobinary.Links
	quota     float64
	onParent  bool
	procs     int // 0 if memory cannot be read
	numCPU    int
	custom    *bool
	runtime   *goruntime.Runtime
	mark      mark.Record
	env       map[string]string
	used      float64
	throttled int64
}

func cpuLevel(path string, cores float64) inspect.CPULevel {
	return inspect.CPULevel{Cgroup: inspect.Cgroup{Path: path, File: "/cgroup" + path + "/cpu.max"}, Cores: cores, Period: 100 * time.Millisecond}
}

func (h bigHost) snapshot() *inspect.Snapshot {
	s := &inspect.Snapshot{
		PID: 1, Program: "api", Env: h.env, Binary: &gobinary.Build{GoVersion: h.version, Package: "api", Links: h.links},
		Limits: inspect.Limits{
			CPU: limits.CPU{State: limits.None}, Memory: limits.Memory{State: limits.None}, CPUs: 64,
			CPUChain: []inspect.CPULevel{cpuLevel("/pod/app", 0), cpuLevel("/pod", 0)},
		},
		Sample: &inspect.Sample{Seconds: 1, Cores: h.used, Levels: make([]inspect.LevelSample, 2)},
	}
	s.Binary.Toolchain, _ = goruntime.ParseToolchain(h.version)
	if h.env == nil {
		s.Env = map[string]string{}
	}
	s.Plan.Settings, _ = settings.Resolve(settings.Defaults(), settings.Code{}, settings.Env{Get: func(name string) string { return h.env[name] }})
	if h.quota > 0 {
		level := 1
		if !h.onParent {
			level, s.Limits.LeafQuota = 0, h.quota
		}
		s.Limits.CPUChain[level].Cores = h.quota
		s.Limits.CPU = limits.CPU{State: limits.Limited, Cores: h.quota, Source: s.Limits.CPUChain[level].File}
		s.Sample.Throttling = &cgroup.Throttling{Periods: 10, ThrottledPeriods: h.throttled}
		s.Sample.Levels[level].Throttling = *s.Sample.Throttling
		wanted, _ := policy.Procs(s.Plan.Settings, policy.CPU{Quota: h.quota, Usable: 64})
		s.Plan.Procs = inspect.Value{Wanted: int64(wanted), AtLaunch: int64(wanted), Owner: owner.Held}
	}
	if h.procs > 0 {
		s.Live = &gobinary.Live{Procs: h.procs, NumCPU: cmp.Or(h.numCPU, 64), Custom: h.custom, Mark: h.mark, Runtime: h.runtime}
	}
	return s
}

// diagnose returns the rows in the order of the snapshots.
func diagnose(snapshots ...*inspect.Snapshot) []*Process {
	for i, s := range snapshots {
		s.PID = i
	}
	rows := make([]*Process, len(snapshots))
	for _, p := range Diagnose(&inspect.Result{Snapshots: snapshots}).Processes {
		rows[p.PID] = p
	}
	return rows
}

func summary(p *Process) string {
	var words []string
	for _, f := range p.Findings {
		words = append(words, strings.TrimSuffix(string(f.Severity)+":"+f.Code+"/"+f.Cause, "/"))
	}
	return strings.Join(words, " ")
}

func TestDiagnoses(t *testing.T) {
	const old, recent = "go1.22.5", "go1.26.0"
	yes, no := new(true), new(false)
	withAutomaxprocs := gobinary.Links{Automaxprocs: true}
	adaptive := mark.Record{Flags: mark.Running | mark.SetsProcs | mark.Follows | mark.Adapts, Narrow: 4, Wide: 32}
	overridden := mark.Record{Flags: mark.Running | mark.Follows}
	viaExec := map[string]string{"GOMAXPROCS": "16", mark.ExecVariable: "GOMAXPROCS=16"}
	for _, c := range []struct {
		name string
		host bigHost
		want string // the value, its setter, then the findings
	}{
		{"old toolchain", bigHost{version: old, quota: 4, procs: 64}, "64 cpu-count error:procs-above-quota warning:old-go-line"},
		{"old toolchain, no quota", bigHost{version: old, procs: 64}, "64 cpu-count"},
		{"its cpuset shrank after the start", bigHost{version: old, procs: 96, numCPU: 96}, "96 cpu-count"},
		{"and it is busy", bigHost{version: old, procs: 96, numCPU: 96, used: 60}, "96 cpu-count warning:procs-above-quota"},
		{"parent", bigHost{version: recent, quota: 4, onParent: true, procs: 64, custom: no}, "64 go error:procs-above-quota warning:parent-limit-missed"},
		{"Go has yet to follow a resize", bigHost{version: recent, quota: 4, procs: 6, custom: no}, "6 go warning:procs-above-quota"},
		{"a call with the default's value", bigHost{version: recent, quota: 4, procs: 4, custom: yes}, "4 program"},
		{"SetDefaultGOMAXPROCS", bigHost{version: recent, quota: 4, procs: 4, custom: no, env: map[string]string{"GOMAXPROCS": "9"}}, "4 go warning:env-overridden"},
		{"automaxprocs", bigHost{version: old, links: withAutomaxprocs, quota: 2.5, procs: 2, used: 1}, "2 automaxprocs"},
		{"automaxprocs, at full load", bigHost{version: old, links: withAutomaxprocs, quota: 2.5, procs: 2, used: 1.95}, "2 automaxprocs warning:procs-below-quota"},
		{"a low value with no quota", bigHost{version: recent, procs: 2, custom: yes}, "2 program"},
		{"a low value under a parent's quota", bigHost{version: recent, quota: 32, onParent: true, procs: 2, custom: yes}, "2 program"},
		{"a quota above the CPUs", bigHost{version: old, quota: 100, procs: 64}, "64 cpu-count"},
		{"one throttled period", bigHost{version: recent, quota: 1, procs: 2, custom: no, throttled: 1}, "2 go"},
		{"adaptive and wide", bigHost{version: recent, quota: 4, procs: 16, custom: yes, mark: adaptive}, "16 fitprocs"},
		{"adaptive at 8 times the quota", bigHost{version: recent, quota: 4, procs: 32, custom: yes, mark: adaptive}, "32 fitprocs"},
		{"wider than the mark allows", bigHost{version: recent, quota: 4, procs: 33, custom: yes, mark: adaptive}, "33 program error:procs-above-quota warning:fitprocs-overridden"},
		{"adaptive and out of quota", bigHost{version: recent, quota: 4, procs: 16, custom: yes, mark: adaptive, throttled: 9}, "16 fitprocs warning:throttled/too-little-quota"},
		{"exec, before a resize that hurts", bigHost{version: recent, quota: 4, procs: 16, custom: yes, env: viaExec, throttled: 5}, "16 fitprocs-exec error:procs-above-quota warning:throttled/too-many-procs"},
		{"inferred from the toolchain", bigHost{version: old, quota: 4}, "64 (inferred) cpu-count warning:procs-above-quota warning:old-go-line"},
		{"inferred from the quota", bigHost{version: recent, quota: 2.5}, "3 (inferred) go"},
		{"inferred from automaxprocs", bigHost{version: old, links: withAutomaxprocs, quota: 2.5}, "2 (inferred) automaxprocs"},
		{"inferred from fitprocs", bigHost{version: old, links: gobinary.Links{Fitprocs: true}, quota: 0.5, onParent: true}, "1 (inferred) fitprocs"},
		{"inferred from fitprocs' settings", bigHost{version: old, links: gobinary.Links{Fitprocs: true}, quota: 2.5, env: map[string]string{"FITPROCS_ROUND": "down"}}, "2 (inferred) fitprocs"},
		{"exec, before an idle resize", bigHost{version: recent, quota: 4, procs: 16, custom: yes, env: viaExec}, "16 fitprocs-exec error:procs-above-quota"},
		{"no version, and a current runtime", bigHost{version: "unknown", quota: 1, procs: 2, custom: no}, "2 go"},
		{"no version, and nothing else to go by", bigHost{version: "unknown", quota: 4, procs: 4}, "4 go"},
		{"no version, and it counts CPUs", bigHost{version: "unknown", quota: 4, procs: 64}, "64 cpu-count error:procs-above-quota warning:old-go-line"},
		{"no version, but memory tells", bigHost{version: "unknown", quota: 4, numCPU: 8, procs: 8, custom: no, runtime: &goruntime.Runtime{ReadsQuota: true}}, "8 go error:procs-above-quota"},
		{"no version, under a parent", bigHost{version: "unknown", quota: 4, onParent: true, procs: 64}, "64 go error:procs-above-quota warning:parent-limit-missed"},
		{"no version, and no memory to read", bigHost{version: "unknown", quota: 4}, ""},
		{"beaten by automaxprocs", bigHost{version: recent, links: withAutomaxprocs, quota: 2.5, procs: 2, custom: yes, mark: overridden}, "2 automaxprocs warning:fitprocs-overridden"},
		{"beaten to the same value", bigHost{version: recent, links: withAutomaxprocs, quota: 2, procs: 2, custom: yes, mark: overridden}, "2 automaxprocs info:fitprocs-overridden"},
		{"only observing", bigHost{version: recent, links: withAutomaxprocs, quota: 2.5, procs: 2, custom: yes, mark: mark.Record{Flags: mark.Running}}, "2 automaxprocs"},
		{"the variable beats Go's minimum", bigHost{version: recent, quota: 0.5, procs: 1, custom: yes, env: map[string]string{"GOMAXPROCS": "1"}}, "1 env"},
		{"the variable does no better than Go", bigHost{version: recent, quota: 4, procs: 4, custom: yes, env: map[string]string{"GOMAXPROCS": "4"}}, "4 env info:env-pins-value"},
	} {
		p := diagnose(c.host.snapshot())[0]
		got := summary(p)
		if n := p.GOMAXPROCS; n != nil {
			got = strings.TrimSpace(n.How.annotate(n.Value) + " " + string(n.SetBy) + " " + got)
		}
		if got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestAnAdaptiveProcessCountsAsNarrowUnderASharedLimit(t *testing.T) {
	record := mark.Record{Flags: mark.Running | mark.SetsProcs | mark.Follows | mark.Adapts, Narrow: 2, Wide: 32}
	wide := bigHost{version: "go1.26.0", quota: 4, procs: 32, custom: new(true), mark: record}.snapshot()
	neighbour := bigHost{version: "go1.26.0", quota: 4, procs: 2, custom: new(true)}.snapshot()
	for _, p := range diagnose(wide, neighbour) {
		if len(p.Findings) > 0 {
			t.Errorf("got %+v", p.Findings)
		}
	}
}

func TestFindingsWithOneCauseHaveOneFix(t *testing.T) {
	const recent = "go1.26.0"
	eight := map[string]string{"GOMAXPROCS": "8"}
	for want, host := range map[string]bigHost{
		"GOMAXPROCS=1":                  {version: recent, quota: 0.5, procs: 8, env: eight, throttled: 9},
		"unset GOMAXPROCS":              {version: recent, quota: 4, procs: 8, env: eight, throttled: 9},
		"FITPROCS_OVERRIDE=env,program": {version: recent, quota: 4, procs: 9, env: eight, mark: mark.Record{Flags: mark.Running | mark.Follows}},
		"GODEBUG=x509sha1=1,containermaxprocs=1,updatemaxprocs=1": {
			version: recent, quota: 4, procs: 64, env: map[string]string{"GODEBUG": "containermaxprocs=0,x509sha1=1"},
		},
	} {
		p := diagnose(host.snapshot())[0]
		if len(p.Findings) < 2 {
			t.Errorf("%s: got only %s", want, summary(p))
		}
		for _, f := range p.Findings {
			if !strings.HasPrefix(f.Fix, want+"  # ") || !strings.Contains(f.Fix, "restart") {
				t.Errorf("%s: got %q, want %s", f.Code, f.Fix, want)
			}
		}
	}
}

func TestFixesWithinAContainerAgree(t *testing.T) {
	env := map[string]string{"GOMAXPROCS": "8"}
	old, recent := bigHost{version: "go1.22.0", quota: 4, procs: 8, env: env}.snapshot(), bigHost{version: "go1.26.0", quota: 4, procs: 8, env: env}.snapshot()
	old.Owner.ContainerID, recent.Owner.ContainerID = "a", "a"
	for _, p := range diagnose(old, recent) {
		if got := summary(p); got != "error:procs-above-quota info:shared-quota" {
			t.Errorf("got %s", got)
		}
		for _, f := range p.Findings {
			if f.Change.Set["GOMAXPROCS"] != "2" || f.Change.Unset != nil {
				t.Errorf("%s: got %+v", f.Code, f.Change)
			}
		}
	}
}

func TestWhichQuotaRunsOut(t *testing.T) {
	type level struct {
		quota, used float64
		throttled   int64
	}
	const shared, own = "warning:shared-quota warning:throttled/shared-quota", "warning:throttled/too-little-quota"
	for _, c := range []struct {
		name           string
		container, pod level
		stopped        time.Duration // by cpu.stat.local
		want           string
		onParent       bool
	}{
		{"a pod-level limit", level{1, 0.5, 0}, level{1, 1, 10}, 0, shared, true},
		{"one above the container's own", level{1, 0.6, 0}, level{1.5, 1.5, 10}, 0, shared, true},
		{"a pod of one container", level{1, 1, 7}, level{1, 1, 9}, 0, own, false},
		{"a bursty one", level{1, 0.5, 2}, level{1, 0.5, 5}, 0, own, false},
		{"the sum of its containers' limits", level{1, 1, 9}, level{2, 2, 10}, 0, own, false},
		{"a pod-level limit, seen from inside", level{1, 0.5, 0}, level{}, 500 * time.Millisecond, shared, true},
		{"a pod of one, seen from inside", level{1, 0.9, 3}, level{}, 500 * time.Millisecond, own, false},
	} {
		s := bigHost{version: "go1.26.0", quota: 1, procs: 1, custom: new(true), used: c.container.used, throttled: max(c.container.throttled, c.pod.throttled)}.snapshot()
		s.InPod, s.Limits.CPUChain[1].Cores, s.Sample.Throttling.ThrottledTime = true, c.pod.quota, c.stopped
		for i, l := range []level{c.container, c.pod} {
			s.Sample.Levels[i] = inspect.LevelSample{Cores: &l.used, Throttling: cgroup.Throttling{Periods: 10, ThrottledPeriods: l.throttled}}
		}
		p := diagnose(s)[0]
		if got := summary(p); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
		for _, f := range p.Findings {
			if f.Change.OnParent != c.onParent || f.Change.CPULimit <= 1 {
				t.Errorf("%s: %s has %+v", c.name, f.Code, f.Change)
			}
		}
	}
}

func TestIgnore(t *testing.T) {
	scan := &inspect.Result{Snapshots: []*inspect.Snapshot{bigHost{version: "go1.22.0", quota: 4, procs: 64}.snapshot()}}
	if got := summary(Diagnose(scan, "procs-above-quota").Processes[0]); got != "warning:old-go-line" {
		t.Errorf("got %s", got)
	}
}
