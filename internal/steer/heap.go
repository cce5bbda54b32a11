package steer

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/control/heap"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/limits/platform"
)

// Heap feeds the heap controller with figures from the garbage collector and the cgroup.
type Heap struct {
	Read    func() platform.Heap
	CPUTime func() (time.Duration, error)
	Now     func() time.Duration
	// Release returns unused memory to the kernel. It may be nil.
	Release func()

	// GOGC is the controller's choice, or 0 for Go's default.
	GOGC int

	controller             heap.Controller
	limits                 heap.Limits
	lastSample, nextSample time.Duration
	release                bool
}

// earlySampleAfter is how soon a sample may follow the last if the process is awake
// anyway. It lets GOGC rise as soon as load arrives.
const earlySampleAfter = 100 * time.Millisecond

// NextSample returns when [Heap.Sample] must next be called, while GOGC is raised.
func (h *Heap) NextSample() time.Duration { return h.nextSample }

// Sample takes a sample and updates GOGC, if one is due or the limits have changed. The
// zero Limits turn the heap budget off.
func (h *Heap) Sample(l heap.Limits, process *cgroup.Process) {
	now := h.Now()
	isOff := l == heap.Limits{} && h.GOGC == 0
	if isOff || l == h.limits && now < h.nextSample && now-h.lastSample < earlySampleAfter {
		return
	}
	m := h.Read()
	sample := heap.Sample{At: now, Live: m.Live, Roots: m.Roots, Mapped: m.Mapped, Allocated: m.Allocated, Cycles: m.Cycles, CPU: m.CPU}
	sample.ProcessCPU, _ = h.CPUTime() // if this fails, only the budget bounds GOGC
	if h.controller.NeedsFree(sample) {
		// If a cgroup has a limit but its usage cannot be read, Free is 0, which is the safe
		// guess.
		sample.Free, _ = process.FreeMemory(l.Memory)
	}
	step := h.controller.Next(l, sample)
	h.GOGC, h.release = step.GOGC, h.release || step.Release
	h.limits, h.lastSample, h.nextSample = l, now, now+step.Wait
}

// Applied must be called after GOGC has been applied, with its current value. If the
// controller asked for it, Applied returns unused memory to the kernel. That forces a
// garbage collection, so it is skipped if the program has turned those off.
func (h *Heap) Applied(gogc int64) {
	if h.release && gogc >= 0 && h.Release != nil {
		h.Release()
	}
	h.release = false
}
