package cgroup

import (
	"errors"
	"fmt"
	"math/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/limits/kfile"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

// tree writes a host from its cgroup file, its mountinfo, and pairs of path and content.
func tree(t testing.TB, cgroup, mountinfo string, files ...string) string {
	t.Helper()
	root := t.TempDir()
	files = append(files, "proc/self/cgroup", cgroup, "proc/self/mountinfo", mountinfo)
	for i := 0; i < len(files); i += 2 {
		testenv.WriteFile(t, filepath.Join(root, files[i]), files[i+1]+"\n")
	}
	return root
}

const v2Mount = "30 20 0:26 / /cg rw - cgroup2 cgroup2 rw"

func TestMountRules(t *testing.T) {
	const one, two = "100000 100000", "200000 100000"
	for _, c := range []struct {
		name, cgroup, mountinfo string
		files                   []string
		want                    string
	}{
		{"a root that is a prefix of the name only", "0::/abcdef", "30 20 0:26 /abc /cg rw - cgroup2 none rw", []string{"cg/cpu.max", one, "cgdef/cpu.max", one}, "unknown"},
		{"a name that starts with two dots", "0::/..a", v2Mount, []string{"cg/..a/cpu.max", one}, "1"},
		{"both outside the namespace", "0::/../x/y", "30 20 0:26 /../x /cg rw - cgroup2 none rw", []string{"cg/cpu.max", one, "cg/y/cpu.max", two}, "1"},
		{"an empty source", "0::/", "30 20 0:26 / /cg rw - cgroup2  rw", []string{"cg/cpu.max", one}, "1"},
		{"an empty source on v1", "1:cpu:/", "30 20 0:26 / /cg rw - cgroup  rw,cpu", []string{"cg/cpu.cfs_quota_us", "50000", "cg/cpu.cfs_period_us", "100000"}, "0.5"},
		{"an escaped backslash", `0::/a\x2db/c`, `30 20 0:26 /a\134x2db /cg rw - cgroup2 none rw`, []string{"cg/c/cpu.max", one}, "1"},
		{"odd lines about others", "what\n7:pids\n0::/", "junk\n\n1 1 0:1 / /x rw - 9p a b c - cgroup2 d\n" + v2Mount, []string{"cg/cpu.max", one}, "1"},
		{"only odd lines", "what", v2Mount, []string{"cg/cpu.max", one}, "unknown"},
		{"a named hierarchy called cpu", "1:name=cpu:/x\n0::/", v2Mount, []string{"cg/cpu.max", one}, "1"},
		{"a deleted cgroup", "0::/a (deleted)", v2Mount, []string{"cg/cpu.max", one}, "unknown"},
		{"a tmpfs on top", "0::/", v2Mount + "\n31 30 0:27 / /cg rw - tmpfs none rw", []string{"cg/cpu.max", one}, "unknown"},
		{"a tmpfs on top, listed first", "0::/", "31 30 0:27 / /cg rw - tmpfs none rw\n" + v2Mount, []string{"cg/cpu.max", one}, "unknown"},
		{"a tmpfs further up", "0::/", "30 20 0:26 / /a/cg rw - cgroup2 none rw\n31 20 0:27 / /a rw - tmpfs none rw", []string{"a/cg/cpu.max", one}, "unknown"},
		{"its carrier listed later", "0::/", "30 25 0:26 / /a/cg rw - cgroup2 none rw\n25 20 0:27 / /a rw - sysfs none rw\n20 1 8:1 / / rw - ext4 x rw", []string{"a/cg/cpu.max", one}, "1"},
		{"another cgroup on top", "0::/a", v2Mount + "\n31 30 0:26 /b /cg rw - cgroup2 none rw", []string{"cg/cpu.max", one, "cg/a/cpu.max", one}, "unknown"},
		{"a fresh tree over an old one", "0::/", "25 20 0:1 / /a rw - tmpfs none rw\n30 25 0:26 / /a/cg rw - cgroup2 none rw\n40 25 0:2 / /a rw - tmpfs none rw\n41 40 0:26 / /a/cg rw - cgroup2 none rw", []string{"a/cg/cpu.max", one}, "1"},
		{"bound onto itself", "0::/a/b", v2Mount + "\n31 30 0:26 /a/b /cg/a/b rw - cgroup2 none rw", []string{"cg/a/cpu.max", one, "cg/a/b/cpu.max", two}, "1"},
		{"the mount with more ancestors", "0::/a/b", "29 20 0:26 /a/b /own rw - cgroup2 none rw\n" + v2Mount, []string{"own/cpu.max", two, "cg/a/cpu.max", one, "cg/a/b/cpu.max", two}, "1"},
		{"that mount left out of the copy", "0::/a/b", "29 20 0:26 /a/b /own rw - cgroup2 none rw\n" + v2Mount, []string{"own/cpu.max", two}, "2"},
		{"a mount point that climbs out", "0::/", "30 20 0:26 / /../../cg rw - cgroup2 none rw", []string{"cg/cpu.max", one}, "1"},
		{"a v1 quota with no period", "1:cpu:/", "30 20 0:26 / /cg rw - cgroup none rw,cpu", []string{"cg/cpu.cfs_quota_us", "50000"}, "unknown"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, _ := limitsAsText(NewHost(tree(t, c.cgroup, c.mountinfo, c.files...)).Process(0)); got != c.want {
				t.Errorf("cpu %s, want %s", got, c.want)
			}
		})
	}
}

func TestMalformedFilesGiveNoLimit(t *testing.T) {
	for _, content := range []string{"", "x", "0 100000", "0", "100000 0", "-5 100000", "1e5 1e5", "1 2 3", "max max", "99999999999999999999999 1", "\x00"} {
		p := NewHost(tree(t, "0::/", v2Mount, "cg/cpu.max", content, "cg/memory.max", "4096")).Process(0)
		if cpu, memory := limitsAsText(p); cpu != "unknown" || memory != "4096" {
			t.Errorf("cpu.max %q: cpu %s, memory %s", content, cpu, memory)
		}
	}
	for content, want := range map[string]string{
		"": "unknown", "1G": "unknown", "-2": "unknown", "0": "0", "max": "none", "9223372036854775807": "none",
		"18446744073709551615": "none", "140737488289792": "none", "8796093022208": "8796093022208",
	} {
		p := NewHost(tree(t, "0::/", v2Mount, "cg/cpu.max", "max", "cg/memory.max", content)).Process(0)
		if cpu, memory := limitsAsText(p); cpu != "none" || memory != want {
			t.Errorf("memory.max %q: cpu %s, memory %s, want %s", content, cpu, memory, want)
		}
	}
}

// The answer is the least over the visible levels, whatever the names, the
// depth of the mount and the other mounts.
func TestRandomHierarchies(t *testing.T) {
	escape := strings.NewReplacer(`\`, `\134`, " ", `\040`, "\t", `\011`).Replace
	for seed := int64(0); seed < 100; seed++ {
		rng := rand.New(rand.NewSource(seed))
		name := func() string {
			return "/" + []string{"a", "b c", `d\x2d`, "e:f", "g\th", "..i", `\040`, "- j"}[rng.Intn(8)]
		}
		root, point := "", name()
		for n := rng.Intn(3); n > 0; n-- {
			root += name()
		}
		var files []string
		rest, cores, bytes := "", 0.0, 0
		for n := rng.Intn(5); ; n-- {
			quota, memory, period := "max", "max", 1000*(1+rng.Intn(1000))
			if q := 1000 + rng.Intn(1e6); rng.Intn(2) == 0 {
				if quota = fmt.Sprint(q); cores == 0 || float64(q)/float64(period) < cores {
					cores = float64(q) / float64(period)
				}
			}
			if m := 1 + rng.Intn(1<<30); rng.Intn(2) == 0 {
				if memory = fmt.Sprint(m); bytes == 0 || m < bytes {
					bytes = m
				}
			}
			files = append(files, point+rest+"/cpu.max", fmt.Sprint(quota, " ", period), point+rest+[]string{"/memory.max", "/memory.high"}[rng.Intn(2)], memory)
			if n == 0 {
				break
			}
			rest += name()
		}
		slash := func(path string) string { return "/" + strings.TrimPrefix(path, "/") }
		lines := append(strings.Split(manyMounts(rng.Intn(1500)), "\n"),
			fmt.Sprintf("9 1 0:26 %s %s rw %s- cgroup2 none rw", escape(slash(root)), escape(point), strings.Repeat("shared:1 ", rng.Intn(3))))
		rng.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })

		p := NewHost(tree(t, "0::"+slash(root+rest), strings.Join(lines, "\n"), files...)).Process(0)
		cpu, cpuErr := p.CPU()
		memory, memoryErr := p.Memory()
		if cpu.Cores != cores || memory.Bytes != int64(bytes) || cpuErr != nil || memoryErr != nil {
			t.Fatalf("seed %d: %+v, %v, %+v, %v; want %v and %v", seed, cpu, cpuErr, memory, memoryErr, cores, bytes)
		}
	}
}

// manyMounts lists other containers' file systems and cgroups.
func manyMounts(n int) string {
	var b strings.Builder
	for i := 0; i < n; i++ {
		if i%4 == 0 {
			fmt.Fprintf(&b, "%d 1 0:26 /other/%d /run/c/%d/cgroup rw shared:%d - cgroup2 none rw\n", 100+i, i, i, i)
		} else {
			fmt.Fprintf(&b, "%d 1 0:%d / /run/c/%d/rootfs rw,relatime - overlay overlay rw,lowerdir=/l/%d,upperdir=/u/%d\n", 100+i, i, i, i, i)
		}
	}
	return b.String()
}

func TestAllocationsDoNotGrowWithMounts(t *testing.T) {
	allocations := func(mounts int) float64 {
		root := tree(t, "0::/", manyMounts(mounts)+v2Mount, "cg/cpu.max", "100000 100000")
		return testing.AllocsPerRun(1, func() {
			if cpu, err := NewHost(root).Process(0).CPU(); cpu.Cores != 1 {
				t.Fatal(cpu, err)
			}
		})
	}
	if few, many := allocations(2000), allocations(20_000); many > few+2 {
		t.Errorf("%v allocations for 2,000 mounts, %v for 20,000", few, many)
	}
}

func BenchmarkMounts(b *testing.B) {
	for _, mounts := range []int{100, 1000, 10_000, 100_000} {
		root := tree(b, "0::/", manyMounts(mounts)+v2Mount, "cg/cpu.max", "100000 100000")
		b.Run(fmt.Sprint(mounts), func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; i < b.N; i++ {
				if cpu, err := NewHost(root).Process(0).CPU(); cpu.Cores != 1 {
					b.Fatal(cpu, err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*mounts), "ns/mount")
		})
	}
}

func TestOversizedFilesAreRefused(t *testing.T) {
	for name, size := range map[string]int64{"cg/cpu.max": kfile.MaxSize + 1, "proc/self/mountinfo": kfile.MaxLinesSize + 1} {
		root := tree(t, "0::/", v2Mount, "cg/cpu.max", "max")
		if err := os.Truncate(filepath.Join(root, name), size); err != nil {
			t.Fatal(err)
		}
		if _, err := NewHost(root).Process(0).CPU(); !errors.Is(err, kfile.ErrRefused) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnotherProcessIsSeenThroughItsOwnMounts(t *testing.T) {
	root := tree(t, "0::/", v2Mount, "cg/cpu.max", "max 100000",
		"proc/7/cgroup", "0::/../app", "proc/7/mountinfo", "50 40 0:26 /../app /cg rw - cgroup2 none rw", "proc/7/root/cg/cpu.max", "50000 100000")
	if cpu, err := NewHost(root).Process(7).CPU(); cpu.Cores != 0.5 || cpu.Source != "/proc/7/root/cg/cpu.max" {
		t.Errorf("%+v, %v", cpu, err)
	}
}

func TestAnotherProcessIsSeenFromInsideANamespace(t *testing.T) {
	const hostTree = "50 40 0:26 /../../.. /host rw - cgroup2 none rw"
	for mount, tables := range map[string][2]string{"": {v2Mount + "\n" + hostTree, ""}, "/proc/7/root": {v2Mount, hostTree}} {
		root := tree(t, "0::/", tables[0], "cg/cpu.max", "max 100000", "proc/7/cgroup", "0::/../../pod/app", "proc/7/mountinfo", tables[1],
			mount+"/host/decoy/pod/app/cgroup.procs", "77", mount+"/host/decoy/pod/cpu.max", "10000 100000",
			mount+"/host/pods/pod/app/cgroup.procs", "6\n7", mount+"/host/pods/pod/cpu.max", "50000 100000")
		if cpu, err := NewHost(root).Process(7).CPU(); cpu.Cores != 0.5 || cpu.Source != mount+"/host/pods/pod/cpu.max" {
			t.Errorf("%+v, %v", cpu, err)
		}
	}
}

func TestUsageIsReadOnlyForTheSameCgroup(t *testing.T) {
	const apart = "30 20 0:26 / /cpu rw - cgroup none rw,cpu\n31 20 0:27 / /acct rw - cgroup none rw,cpuacct"
	files := []string{"cpu/a/cpu.stat", "usage_usec 7", "cpu/a/cpuacct.usage", "5000", "acct/a/cpuacct.usage", "3000", "acct/cpuacct.usage", "9000", "acct/release_agent", ""}
	for _, c := range []struct {
		cgroup, mountinfo string
		want              time.Duration // 0 for an error
	}{
		{"0::/a", "30 20 0:26 / /cpu rw - cgroup2 none rw", 7000},
		{"1:cpu,cpuacct:/a", "30 20 0:26 / /cpu rw - cgroup none rw,cpu,cpuacct", 5000},
		{"1:cpu:/a\n2:cpuacct:/a", apart, 3000},
		{"1:cpu:/a\n2:cpuacct:/", apart, 0},
		{"1:cpu:/\n2:cpuacct:/", apart, 0}, // in a namespace, with cpuacct at the true root
	} {
		got, err := NewHost(tree(t, c.cgroup, c.mountinfo, files...)).Process(0).Meter(0).Usage()
		if got != c.want || (err != nil) != (c.want == 0) {
			t.Errorf("%q: %v, %v; want %v", c.cgroup, got, err, c.want)
		}
	}
}

func TestAllowedCPUsAreOnline(t *testing.T) {
	for _, c := range []struct {
		allowed, online string
		want            int
	}{{"0-127", "0-3", 4}, {"0-2,5,8-15", "1,4-9,15-20", 5}, {"0-7", "", 8}, {"0-7", "junk", 8}, {"4-5", "0-1", 2}} {
		root := tree(t, "0::/", v2Mount, "proc/self/status", "Cpus_allowed_list:\t"+c.allowed, "sys/devices/system/cpu/online", c.online)
		if got, err := NewHost(root).Process(0).AllowedCPUs(); got != c.want || err != nil {
			t.Errorf("%+v: %d, %v", c, got, err)
		}
	}
}

func TestAnUnreadableFileLeavesTheOtherLimits(t *testing.T) {
	const v1Mount = "30 20 0:26 / /cg rw - cgroup none rw,cpu,memory"
	v1 := []string{"cg/a/cpu.cfs_quota_us", "200000", "cg/a/cpu.cfs_period_us", "100000", "cg/a/memory.limit_in_bytes", "4096"}
	v2 := []string{"cg/a/cpu.max", "200000 100000", "cg/a/memory.max", "4096"}
	for name, root := range map[string]string{
		"v2 parent":  tree(t, "0::/a", v2Mount, append(v2, "cg/cpu.max", "x", "cg/memory.max", "x")...),
		"v2 child":   tree(t, "0::/a/b", v2Mount, append(v2, "cg/a/b/cpu.max", "x", "cg/a/b/memory.max", "x")...),
		"v2 sibling": tree(t, "0::/a", v2Mount, append(v2, "cg/cpu.max", "x", "cg/a/memory.high", "x")...),
		"v1":         tree(t, "1:cpu,memory:/a", v1Mount, append(v1, "cg/cpu.cfs_quota_us", "x", "cg/a/memory.stat", "hierarchical_memory_limit x")...),
	} {
		p := NewHost(root).Process(0)
		cpu, cpuErr := p.CPU()
		memory, memoryErr := p.Memory()
		if cpu.Cores != 2 || memory.Bytes != 4096 || cpuErr == nil || memoryErr == nil || cpu.Unread.Has(cpu.Level) || memory.Missed(memory) {
			t.Errorf("%s: %+v, %v; %+v, %v", name, cpu, cpuErr, memory, memoryErr)
		}
	}
}
