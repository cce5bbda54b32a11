package doctor

import "testing"

func TestWaitingWithoutACPULimit(t *testing.T) {
	const both = "warning:procs-above-request info:waiting-for-cpu"
	for name, c := range map[string]struct {
		procs         int
		used, waiting float64
		file          string
		weight        int64
		want, fix     string
	}{
		"a quiet node":          {64, 3, 0.05, "cpu.cfs_quota_us", 1024, "", ""},
		"a busy node":           {64, 1, 5, "cpu.cfs_quota_us", 2048, both, "4"},
		"cgroup v2":             {64, 1, 5, "cpu.max", 79, both, "5"}, // 2.03 CPUs at most
		"it gets more":          {64, 6, 5, "cpu.cfs_quota_us", 1024, both, "12"},
		"a small request":       {64, 0.1, 1, "cpu.cfs_quota_us", 102, both, "2"},
		"near the request":      {6, 1, 5, "cpu.cfs_quota_us", 2048, "info:waiting-for-cpu", ""},
		"no request":            {64, 1, 5, "cpu.cfs_quota_us", 2, "info:waiting-for-cpu", ""},
		"no request, cgroup v2": {64, 1, 5, "cpu.max", 1, "info:waiting-for-cpu", ""},
	} {
		s := bigHost{version: "go1.26.0", procs: c.procs, numCPU: c.procs, used: c.used}.snapshot()
		s.InPod, s.Sample.Waiting, s.Limits.CPUChain[0].File, s.Limits.CPUChain[0].Weight = true, &c.waiting, "/cgroup/"+c.file, c.weight
		p := diagnose(s)[0]
		if got := summary(p); got != c.want || got != "" && (p.Findings[0].Change.Set["GOMAXPROCS"] != c.fix || WorthOf(p.Findings).Waiting != c.waiting) {
			t.Errorf("%s: got %+v, want %q and %q", name, p.Findings, c.want, c.fix)
		}
	}
}
