package host

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// DescribeMachine describes this host.
func DescribeMachine() results.Machine {
	m := results.Machine{OS: runtime.GOOS, Arch: runtime.GOARCH, Kernel: kernelRelease(), CPUs: runtime.NumCPU()}
	m.CPUModel = cpuModel()
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if memory, err := fs.Meminfo(); err == nil && memory.MemTotalBytes != nil {
			m.MemoryBytes = int64(*memory.MemTotalBytes)
		}
	}
	return m
}

// goVersion returns the Go release that built a program, or "".
func goVersion(binary string) string {
	if path, err := exec.LookPath(binary); err == nil {
		if info, err := buildinfo.ReadFile(path); err == nil {
			return info.GoVersion
		}
	}
	return ""
}

// machineCPU returns the CPU time of everything on this host, or 0.
func machineCPU() time.Duration {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return 0
	}
	stat, err := fs.Stat()
	if err != nil {
		return 0
	}
	// Interrupts are left out: most are the loopback traffic of the load.
	c := stat.CPUTotal
	return time.Duration((c.User + c.Nice + c.System + c.Steal) * float64(time.Second))
}

// cpuModel reads /proc/cpuinfo itself, since procfs does so only when built
// for Linux.
func cpuModel() string {
	data, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
