package cgroup

import (
	"os"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestUse(t *testing.T) {
	const v1Mount = "30 20 0:26 / /cg rw - cgroup none rw,memory"
	for _, c := range []struct {
		name, stat string
		v1         bool
		want       Use
	}{
		{"cached files", "anon 300\nfile 600\nfile_mapped 100", false, Use{400, 100}},
		{"the cache of file names", "anon 100\nslab_reclaimable 850\nslab_unreclaimable 50", false, Use{150, 0}},
		{"mapped tmpfs", "anon 300\nfile 700\nshmem 600\nfile_mapped 650", false, Use{900, 100}},
		{"MADV_FREE", "anon 900\nfile 100\nactive_file 50\ninactive_file 450", false, Use{500, 0}},
		{"huge pages freed in part", "anon 200\nfile 100\nshmem 100\nactive_anon 600\ninactive_anon 400", false, Use{300, 0}},
		{"v1", "total_cache 500\ntotal_rss 200\ntotal_shmem 100\ntotal_mapped_file 150", true, Use{300, 150}},
		{"MADV_FREE on v1", "total_cache 100\ntotal_rss 900\ntotal_inactive_file 400", true, Use{600, 0}},
	} {
		root := tree(t, "0::/", v2Mount, "cg/memory.current", "1000", "cg/memory.stat", c.stat)
		if c.v1 {
			root = tree(t, "1:memory:/", v1Mount, "cg/memory.usage_in_bytes", "1000", "cg/memory.stat", c.stat)
		}
		if got, err := NewHost(root).Process(0).Use(0); got != c.want || err != nil {
			t.Errorf("%s: %+v, %v; want %+v", c.name, got, err, c.want)
		}
	}
}

func TestUseOnGVisor(t *testing.T) {
	layout, err := os.ReadFile("../../../testdata/layouts/gvisor-v1.txtar")
	if err != nil {
		t.Fatal(err)
	}
	root, _ := testenv.Tree(t, string(layout))
	if use, _, err := NewHost(root).Process(0).UseUnder(2 << 30); use != (Use{Held: 9 << 20}) || err != nil {
		t.Errorf("%+v, %v", use, err)
	}
}

func TestWhicheverLimitLeavesLeastDecides(t *testing.T) {
	const kib = 1024
	for pod, want := range map[string]Use{"1024000": {300 * kib, 50 * kib}, "10137600": {900 * kib, 0}} {
		root := tree(t, "0::/pod/app", v2Mount,
			"cg/pod/memory.max", "10240000", "cg/pod/memory.current", pod, "cg/pod/memory.stat", "",
			"cg/pod/app/memory.max", "1024000", "cg/pod/app/memory.current", "358400", "cg/pod/app/memory.stat", "file 51200\nfile_mapped 51200",
			"proc/self/status", "FDSize:\t256\nVmRSS:\t 130 kB\nRssAnon:\t 100 kB\nRssFile:\t 20 kB\nRssShmem:\t 10 kB\nVmSwap:\t 5 kB")
		use, own, err := NewHost(root).Process(0).UseUnder(1000 * kib)
		if use != want || err != nil || own != (Own{Use{110 * kib, 20 * kib}, 100 * kib, 5 * kib, 256}) {
			t.Errorf("with %s in the pod: %+v, %+v, %v", pod, use, own, err)
		}
	}
}
