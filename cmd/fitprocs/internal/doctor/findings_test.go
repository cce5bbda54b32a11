package doctor

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/gobinary"
	"github.com/fitprocs/fitprocs/internal/mark"
)

// bigHost describes a process on a simulated host with 64 CPUs. Real processes
// are in the e2e module; these are the cases that a small machine cannot stage.
type bigHost struct {
	version   string
	links     gobinary.Links
	quota     float64
	onParent  bool
	procs     int // 0 if memory cannot be read
	numCPU    int
	custom    *bool
	mark      mark.Record
	env       map[string]string
	used      float64
	throttled int64
}

func (h bigHost) process() *Process {
	p := newProcess(1, "api")
	p.CPUs, p.CPU.State, p.Memory.State = 64, None, None
	p.Sample = &Sample{Seconds: 1, Cores: h.used}
	if h.quota > 0 {
		p.CPU = CPULimit{Limited, h.quota, "/sys/fs/cgroup/a b/cpu.max", h.onParent}
		p.facts.quotaGroup, p.facts.period = "/a b", 100*time.Millisecond
		p.Sample.Throttling = &Throttling{10, h.throttled}
	}
	if !h.onParent {
		p.facts.leafQuota = h.quota
	}
	img := image{
		binary: &gobinary.Binary{GoVersion: h.version, Links: h.links}, env: h.env,
		live: gobinary.Live{Procs: h.procs, NumCPU: h.numCPU, Custom: h.custom, Mark: h.mark},
	}
	if h.procs == 0 {
		img.liveErr = errors.New("denied")
	}
	p.readSettings(img)
	return p
}

func TestDiagnoses(t *testing.T) {
	const old, recent = "go1.22.5", "go1.26.0"
	yes, no := new(true), new(false)
	uber := gobinary.Links{Automaxprocs: true}
	adaptive := mark.Record{Flags: mark.Running | mark.SetsProcs | mark.Follows | mark.Adapts, Narrow: 4, Wide: 32}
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
		{"automaxprocs", bigHost{version: old, links: uber, quota: 2.5, procs: 2, used: 1}, "2 automaxprocs"},
		{"automaxprocs, flat out", bigHost{version: old, links: uber, quota: 2.5, procs: 2, used: 1.95}, "2 automaxprocs warning:procs-below-quota"},
		{"a low value with no quota", bigHost{version: recent, procs: 2, custom: yes}, "2 program"},
		{"a low value under a parent's quota", bigHost{version: recent, quota: 32, onParent: true, procs: 2, custom: yes}, "2 program"},
		{"a quota above the CPUs", bigHost{version: old, quota: 100, procs: 64}, "64 cpu-count"},
		{"one throttled period", bigHost{version: recent, quota: 1, procs: 2, custom: no, throttled: 1}, "2 go"},
		{"adaptive and wide", bigHost{version: recent, quota: 4, procs: 16, custom: yes, mark: adaptive}, "16 fitprocs"},
		{"adaptive at 8 times the quota", bigHost{version: recent, quota: 4, procs: 32, custom: yes, mark: adaptive}, "32 fitprocs"},
		{"wider than the mark allows", bigHost{version: recent, quota: 4, procs: 33, custom: yes, mark: adaptive}, "33 program error:procs-above-quota"},
		{"adaptive and out of quota", bigHost{version: recent, quota: 4, procs: 16, custom: yes, mark: adaptive, throttled: 9}, "16 fitprocs warning:throttled/too-little-quota"},
		{"exec, before a resize that hurts", bigHost{version: recent, quota: 4, procs: 16, custom: yes, env: viaExec, throttled: 5}, "16 fitprocs-exec error:procs-above-quota warning:throttled/too-many-procs"},
		{"inferred from the toolchain", bigHost{version: old, quota: 4}, "64 (inferred) cpu-count warning:procs-above-quota warning:old-go-line"},
		{"inferred from the quota", bigHost{version: recent, quota: 2.5}, "3 (inferred) go"},
		{"inferred from automaxprocs", bigHost{version: old, links: uber, quota: 2.5}, "2 (inferred) automaxprocs"},
		{"inferred from fitprocs", bigHost{version: old, links: gobinary.Links{Fitprocs: true}, quota: 0.5, onParent: true}, "1 (inferred) fitprocs"},
	} {
		p := c.host.process()
		diagnose([]*Process{p})
		got := p.procs() + " " + string(p.GOMAXPROCS.SetBy)
		for _, f := range p.Findings {
			got += " " + strings.TrimSuffix(string(f.Severity)+":"+f.Code+"/"+f.Cause, "/")
		}
		if got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestRunningWideDoesNotOverbookASharedQuota(t *testing.T) {
	record := mark.Record{Flags: mark.Running | mark.SetsProcs | mark.Follows | mark.Adapts, Narrow: 2, Wide: 32}
	wide := bigHost{version: "go1.26.0", quota: 4, procs: 32, custom: new(true), mark: record}.process()
	neighbour := bigHost{version: "go1.26.0", quota: 4, procs: 2, custom: new(true)}.process()
	diagnose([]*Process{wide, neighbour})
	if len(wide.Findings)+len(neighbour.Findings) > 0 {
		t.Errorf("got %+v and %+v", wide.Findings, neighbour.Findings)
	}
}

func TestNoMemoryLimitWarnsFromHalfTheLimit(t *testing.T) {
	for rss, want := range map[int64]Severity{400 << 20: Info, 512 << 20: Warning} {
		p := bigHost{version: "go1.26.0"}.process()
		p.Memory, p.RSS = MemoryLimit{State: Limited, Bytes: 1 << 30}, rss
		if f := noMemoryLimit(patient{Process: p}); f.Severity != want || !strings.HasPrefix(f.Fix, "GOMEMLIMIT=921MiB ") {
			t.Errorf("%d: got %+v", rss, f)
		}
	}
}

func TestQuotaFixSuitsThePlatform(t *testing.T) {
	id := strings.Repeat("ab", 32)
	for group, want := range map[string]string{
		"/a b":                      `echo 300000 > '/sys/fs/cgroup/a b/cpu.max'`,
		"/docker/" + id:             "docker update --cpus 3 abababababab",
		"/system.slice/a;b.service": `systemctl set-property -- 'a;b.service' CPUQuota=300%`,
		podGroup(1):                 `resources: {limits: {cpu: "3"}}`,
	} {
		p := bigHost{quota: 2}.process()
		p.Owner, p.facts.quotaGroup = ownerOf(group), group
		if got, _, _ := strings.Cut(p.quotaFix(), "  #"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
