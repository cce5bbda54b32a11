package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"150000 100000\n", "max 100000", "-1", "9223372036854771712", "0-3,7", "nr_periods 3\nnr_throttled 1", `a\040b\134`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		want, err := strconv.ParseUint(string(data), 10, 64)
		if got, ok := parseUint(data); ok != (err == nil) || (ok && got != want) {
			t.Errorf("parseUint = %d, %v; strconv gives %d, %v", got, ok, want, err)
		}
		if quota, period, ok := parseCPUMax(data); ok && quota != unlimited && (quota <= 0 || period <= 0) {
			t.Errorf("parseCPUMax = %d, %d", quota, period)
		}
		if n, ok := parseMemory(data); ok && n != unlimited && !strings.Contains(string(data), strconv.FormatInt(n, 10)) {
			t.Errorf("parseMemory made up %d", n)
		}
		if list, ok := parseCPUList(data); ok && (countShared(list, list) < 1 || countShared(list, list) > 1<<20) {
			t.Errorf("parseCPUList = %v", list)
		}
		if n, _ := counter(data, "nr_periods "); n < 0 {
			t.Errorf("counter = %d", n)
		}
		escaped := strings.NewReplacer(`\`, `\134`, " ", `\040`, "\n", `\012`).Replace(string(data))
		if got := appendUnescaped(nil, []byte(escaped)); string(got) != string(data) {
			t.Errorf("%q came back as %q", data, got)
		}
	})
}

// Whatever the two tables say, a limit can only be one that the tree holds.
func FuzzLocate(f *testing.F) {
	f.Add("0::/a", v2Mount)
	f.Add("2:memory:/a\n1:cpu,cpuacct:/a", "1 0 0:1 /a /cg/a rw master:1 - cgroup none rw,cpu,cpuacct,memory\n2 1 0:2 / /cg/a/x rw - tmpfs none rw")
	f.Add("0::/../a", `1 1 0:1 /.. /c\147 rw - cgroup2  rw`)
	root := tree(f, "", "", "cg/cpu.max", "300000 100000", "cg/a/cpu.max", "max 100000", "cg/a/memory.max", "4096",
		"cg/a/cpu.cfs_quota_us", "300000", "cg/a/cpu.cfs_period_us", "100000", "cg/a/memory.limit_in_bytes", "4096")
	f.Fuzz(func(t *testing.T, cgroup, mountinfo string) {
		for name, content := range map[string]string{"cgroup": cgroup, "mountinfo": mountinfo} {
			if err := os.WriteFile(filepath.Join(root, "proc/self", name), []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		p := NewHost(root).Process(0)
		cpu, memory := limitsAsText(p)
		if !slices.Contains([]string{"3", "none", "unknown"}, cpu) || !slices.Contains([]string{"4096", "none", "unknown"}, memory) {
			t.Errorf("cpu %s, memory %s", cpu, memory)
		}
		if levels := p.CPULevels(); cpu == "3" && len(levels) == 0 {
			t.Error("a quota with no chain")
		}
	})
}
