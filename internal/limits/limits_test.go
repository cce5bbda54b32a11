package limits

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/settings"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

const container = `-- proc/self/cgroup --
0::/
-- proc/self/mountinfo --
30 20 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw
-- sys/fs/cgroup/cgroup.controllers --
cpu memory
-- sys/fs/cgroup/cpu.max --
200000 100000
-- sys/fs/cgroup/memory.max --
1073741824
`

func newContainer(t *testing.T) (rd *Reader, cgroupDir string) {
	root, _ := testenv.Tree(t, container)
	return NewReader(cgroup.NewHost(root).Process(0), func() int { return 8 }, nil), filepath.Join(root, "sys/fs/cgroup")
}

func TestTheLowestLimitApplies(t *testing.T) {
	for name, c := range map[string]struct {
		stated   float64
		platform CPU
		want     float64
	}{
		"the cgroup's":               {3, CPU{State: Limited, Cores: 4}, 2},
		"the setting's":              {1.5, CPU{State: Limited, Cores: 4}, 1.5},
		"the platform's":             {1.5, CPU{State: Limited, Cores: 0.5}, 0.5},
		"beside one that is unknown": {0, CPU{State: Unknown}, 2},
	} {
		rd, _ := newContainer(t)
		r := rd.Read(&settings.Settings{CPULimit: settings.Amount{Value: c.stated}}, &Platform{CPU: c.platform})
		if r.CPU.State != Limited || r.CPU.Cores != c.want || r.CPULimitIsFromCgroup() != (c.want == 2) {
			t.Errorf("%s: got %+v, want %v CPUs", name, r.CPU, c.want)
		}
	}
}

func TestAPlatformsMemoryLimitIsShared(t *testing.T) {
	for bytes, shared := range map[int64]bool{1 << 29: true, 1 << 31: false} {
		rd, _ := newContainer(t)
		r := rd.Read(&settings.Settings{}, &Platform{Memory: Memory{Limited, bytes, "the task"}})
		if r.Memory.Bytes != min(bytes, 1<<30) || r.MemoryIsShared != shared {
			t.Errorf("with %d bytes for the task: %+v, shared %v", bytes, r.Memory, r.MemoryIsShared)
		}
	}
}

func TestAFailedReadKeepsTheLastLimit(t *testing.T) {
	rd, dir := newContainer(t)
	before := rd.Read(&settings.Settings{}, &Platform{})
	testenv.WriteFile(t, filepath.Join(dir, "cpu.max"), "nonsense\n")
	after := rd.Read(&settings.Settings{}, &Platform{})
	if before.Failed() || !after.Failed() || after.MemoryFailed() || !after.Stale || after.CPU != before.CPU {
		t.Errorf("before: %+v\nafter: %+v", before, after)
	}
}

func TestDownwardAPIFiles(t *testing.T) {
	for _, c := range []struct {
		text                   string
		divisor, want, assumed float64
	}{
		{"1\n", 0, 1, 0}, {"250m", 0, 0.25, 0}, {"500", 0.001, 0.5, 0}, {"500", 0, 0.5, 500},
	} {
		path := filepath.Join(t.TempDir(), "cpu")
		if err := os.WriteFile(path, []byte(c.text), 0o644); err != nil {
			t.Fatal(err)
		}
		var s settings.Settings
		s.CPULimit.File.Path, s.CPULimit.File.Divisor = path, c.divisor
		rd, _ := newContainer(t)
		if r := rd.Read(&s, &Platform{}); r.CPU.Cores != c.want || r.AssumedMillicores[CPULimitFile] != c.assumed {
			t.Errorf("%+v: got %+v, assuming %v", c, r.CPU, r.AssumedMillicores)
		}
	}
}
