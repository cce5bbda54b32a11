package steer

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/cgroup"
	"github.com/fitprocs/fitprocs/internal/heap"
	"github.com/fitprocs/fitprocs/internal/platform"
)

// Heap joins the heap controller to the collector's figures and the cgroup's.
type Heap struct {
	Read    func() platform.Heap
	CPUTime func() (time.Duration, error)
	Now     func() time.Duration
	// Release hands unused memory back to the kernel. It may be nil.
	Release func()

	// GOGC is the controller's choice, or 0 for Go's default.
	GOGC int

	controller             heap.Controller
	limits                 heap.Limits
	lastSample, nextSample time.Duration
	release                bool
}

// eagerWait is how often to sample while the process is awake for other reasons.
// It lets GOGC rise as soon as load arrives.
const eagerWait = 100 * time.Millisecond

// NextSample returns when [Heap.Sample] must next be called, while GOGC is raised.
func (h *Heap) NextSample() time.Duration { return h.nextSample }

// Sample lets the controller choose, if it is time to or the limits have changed.
// The zero Limits turn it off.
func (h *Heap) Sample(l heap.Limits, process *cgroup.Process) {
	now := h.Now()
	isOff := l == heap.Limits{} && h.GOGC == 0
	if isOff || l == h.limits && now < h.nextSample && now-h.lastSample < eagerWait {
		return
	}
	m := h.Read()
	sample := heap.Sample{At: now, Live: m.Live, Roots: m.Roots, Mapped: m.Mapped, Allocated: m.Allocated, Cycles: m.Cycles, CPU: m.CPU}
	sample.ProcessCPU, _ = h.CPUTime() // without it, the budget alone is the bound
	if h.controller.NeedsFree(sample) {
		// A cgroup that has a limit and does not show its use counts as full.
		sample.Free, _ = process.FreeMemory(l.Memory)
	}
	step := h.controller.Next(l, sample)
	h.GOGC, h.release = step.GOGC, h.release || step.Release
	h.limits, h.lastSample, h.nextSample = l, now, now+step.Wait
}

// Applied is to be called once GOGC has been lowered, so that the memory which
// that frees can go back to the kernel. That takes a collection, which is not
// forced on a program that has turned them off.
func (h *Heap) Applied(inForce int64) {
	if h.release && inForce >= 0 && h.Release != nil {
		h.Release()
	}
	h.release = false
}
