package cgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

// limitsAsText reads both limits, and writes them as a layout's header does.
func limitsAsText(p *Process) (cpu, memory string) {
	word := func(limit string, limited bool, err error) string {
		switch {
		case limited:
			return limit
		case err != nil:
			return "unknown"
		}
		return "none"
	}
	c, cpuErr := p.CPU()
	m, memoryErr := p.Memory()
	return word(fmt.Sprint(c.Cores), c.Source != "", cpuErr), word(fmt.Sprint(m.Bytes), m.Source != "", memoryErr)
}

func TestLayouts(t *testing.T) {
	testenv.Layouts(t, "../../../testdata/layouts", func(t *testing.T, root string, want map[string]string) {
		p := NewHost(root).Process(0)
		if cpu, memory := limitsAsText(p); cpu != want["cpu"] || memory != want["memory"] {
			t.Errorf("cpu %s, memory %s; want %s, %s", cpu, memory, want["cpu"], want["memory"])
		}
		if n, err := p.AllowedCPUs(); fmt.Sprint(n) != want["affinity"] {
			t.Errorf("AllowedCPUs = %d, %v; want %s", n, err, want["affinity"])
		}
		c, _ := p.CPU()
		m, _ := p.Memory()
		for _, source := range []string{c.Source, m.Source} {
			if _, err := os.Stat(filepath.Join(root, source)); err != nil {
				t.Errorf("source: %v", err)
			}
		}
	})
}
