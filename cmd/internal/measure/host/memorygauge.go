package host

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
)

// runtimePeak is more than a container runtime takes while it starts a program. The kernel's
// peak includes that, so a lower one says nothing about the program.
const runtimePeak = 8 << 20

// A memoryGauge reads how much of a cgroup's memory is really in use, by the library's measure.
type memoryGauge struct {
	groups              *cgroup.Process
	totalFile, peakFile string
	// These are from the reading before.
	peak, reclaimable int64
}

// newMemoryGauge returns nil unless the process has a memory cgroup whose path contains name.
func newMemoryGauge(groups *cgroup.Process, name string) *memoryGauge {
	dirs, _ := groups.Dirs()
	if len(dirs.Memory) == 0 || !strings.Contains(dirs.Memory[0], name) {
		return nil
	}
	total, peak := "memory.current", "memory.peak"
	if dirs.V1 {
		total, peak = "memory.usage_in_bytes", "memory.max_usage_in_bytes"
	}
	g := &memoryGauge{groups: groups, totalFile: filepath.Join(dirs.Memory[0], total), peakFile: filepath.Join(dirs.Memory[0], peak), peak: runtimePeak}
	if _, err := groups.Use(0); err != nil {
		return nil
	}
	return g
}

// read returns the use now, or at a new peak since the last reading. It is zero once the
// cgroup has gone.
func (g *memoryGauge) read() cgroup.Use {
	peak := readAmount(g.peakFile)
	use, err := g.groups.Use(0)
	total := readAmount(g.totalFile)
	if err != nil || total == 0 {
		return cgroup.Use{}
	}
	// The kernel's peak misses no moment, but includes its caches.
	reclaimable := max(total-use.Held, 0)
	if peak > g.peak {
		use.Held = max(use.Held, peak-max(reclaimable, g.reclaimable))
	}
	g.peak, g.reclaimable = max(g.peak, peak), reclaimable
	return use
}

// readAmount returns 0 for a file that is missing, as memory.peak is before Linux 5.19.
func readAmount(path string) int64 {
	text, _ := os.ReadFile(path)
	n, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return n
}
