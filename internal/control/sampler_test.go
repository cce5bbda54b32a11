package control_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/control"
	"github.com/fitprocs/fitprocs/internal/control/controltest"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

const mib = controltest.MiB

// host is a file tree with a memory limit of 1024 MiB, and a process of which Go counts 100.
type host struct {
	*testing.T
	control.Sampler
	root               string
	sample             *control.Sample
	now, cpu, readTime time.Duration
}

func newHost(t *testing.T) *host {
	root, _ := testenv.Tree(t, `-- proc/self/cgroup --
0::/
-- proc/self/mountinfo --
2 1 0:1 / /cg rw - cgroup2 none rw
-- cg/memory.max --
1073741824
`)
	h := &host{T: t, root: root, sample: controltest.NewSample(1024 * mib), now: time.Hour}
	h.sample.GOGC = control.Setting{}
	h.Process = control.Process{
		Now: func() time.Duration { h.now += h.readTime; return h.now }, Cgroups: cgroup.NewHost(root).Process(0),
		Heap:         func() goruntime.Heap { return goruntime.Heap{Mapped: 100 * mib} },
		CPUTime:      func() (time.Duration, error) { return h.cpu, nil },
		MaxOpenFiles: func() int64 { return 1 << 20 },
	}
	return h
}

// take samples a second later, when the cgroup and the process hold so many MiB.
func (h *host) take(all, own int64) control.MemoryUse {
	testenv.WriteFile(h, filepath.Join(h.root, "cg/memory.current"), fmt.Sprint(all*mib))
	testenv.WriteFile(h, filepath.Join(h.root, "proc/self/status"), fmt.Sprintf("RssAnon:\t%d kB\n", own<<10))
	h.now += time.Second
	h.Take(h.sample, control.Clock)
	return h.sample.Use
}

func TestTheKernelsCountIsSetAgainstGos(t *testing.T) {
	for name, c := range map[string]struct{ all, own, outside, native, untouched int64 }{
		"the same":    {100, 100, 0, 0, 0},
		"a neighbour": {400, 100, 300, 0, 0},
		"C memory":    {400, 250, 300, 150, 0},
		"a ballast":   {330, 30, 300, 0, 70},
	} {
		use := newHost(t).take(c.all, c.own)
		if use.Outside != c.outside*mib || use.Native != c.native*mib || use.Untouched != c.untouched*mib || use.Free != (1024-c.all)*mib {
			t.Errorf("%s: %+v", name, use)
		}
	}
}

func TestMemoryIsReadSoonerAsItRunsOutUnlessReadingIsSlow(t *testing.T) {
	h := newHost(t)
	for _, c := range []struct {
		all            int64
		readTime, want time.Duration
	}{
		{512, 0, 125 * time.Millisecond},
		{1000, 0, 10 * time.Millisecond},
		{1000, 5 * time.Millisecond, 10 * time.Millisecond}, // once proves nothing
		{1000, 5 * time.Millisecond, 150 * time.Millisecond},
	} {
		h.readTime = c.readTime
		if wait := h.take(c.all, 100).StaleAt - h.sample.Now; wait != c.want {
			t.Errorf("%+v: %v", c, wait)
		}
	}
}

func TestAnIdleProcessStillSeesItsNeighbourGrow(t *testing.T) {
	h := newHost(t)
	h.take(100, 100)
	h.cpu += time.Millisecond
	if use := h.take(101, 100); use.Outside != 0 {
		t.Errorf("it read everything again: %+v", use)
	}
	if use := h.take(300, 100); use.Outside != 200*mib {
		t.Errorf("%+v", use)
	}
}
