package control

import (
	"time"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/policy"
)

const (
	// A program can fill about fastestGrowth bytes a second, and open fastestOpening
	// files. MemoryUse is read again before half of what is free could be gone.
	fastestGrowth, fastestOpening = 2 << 30, 300_000
	// MinUseWait is the least that this time can be.
	MinUseWait = 10 * time.Millisecond
	// MaxUseWait is the most.
	MaxUseWait = time.Second
	// Where reading is slow, as on a host with very many cgroups, the wait is at least this
	// many times as long.
	waitsPerRead = 30
	// It is also read again when Go's own memory has moved by one part in this many of
	// the limit.
	heapMoveParts = 32
	// It stays as it is while the process has used less than idleCPU since, and the
	// kernel's total has moved by less than one part in totalMoveParts of the limit.
	idleCPU, totalMoveParts = 10 * time.Millisecond, 200

	socketsWait = time.Second
)

// Process holds the functions that read the running process.
type Process struct {
	Now          func() time.Duration
	Heap         func() goruntime.Heap
	CPUTime      func() (time.Duration, error)
	MaxOpenFiles func() int64
	HasSockets   func() bool
	Cgroups      *cgroup.Process
}

// Sampler fills in samples. It does the reading for all controllers.
type Sampler struct {
	Process
	// Errors counts the reads that have failed.
	Errors uint64

	plan *policy.Plan // of the last sample
	// These are nil if they could not be read when hasMeters became true.
	usage      *cgroup.Meter
	throttling *cgroup.ThrottleMeter
	hasMeters  bool

	socketsCycles uint64 // the collections so far when Sockets was last read

	// lastUse is the state of things when MemoryUse was last read.
	lastUse struct {
		at, took, wait, cpu time.Duration
		heap                goruntime.Heap
		charged             int64
	}
}

// Cause is what started a tick.
type Cause int

// The causes. Collections can end thousands of times a second, so that tick reads least.
const (
	AfterGC Cause = iota
	Clock
	Poll // the clock, and the limits were read too
)

// Take brings s up to date. Its Plan and its settings must be so already.
func (sr *Sampler) Take(s *Sample, cause Cause) {
	isNewPlan := s.Plan != sr.plan
	sr.plan, sr.hasMeters = s.Plan, sr.hasMeters && !isNewPlan
	s.Now, s.Heap = sr.Now(), sr.Heap()
	own, err := sr.CPUTime()
	s.CPU.Own = own

	switch {
	case !s.Adapts():
		s.CPU, sr.hasMeters = CPU{Own: own}, false
	case s.CPU.Err != nil && cause != Poll: // only a poll tries again
	case cause != AfterGC || !sr.hasMeters:
		s.CPU.Err = err
		sr.readCPU(s, cause)
	}

	if s.MayPollNetwork() && s.Heap.Cycles != sr.socketsCycles && s.Now >= s.Sockets.StaleAt {
		s.Sockets, sr.socketsCycles = Sockets{AreOpen: sr.HasSockets(), StaleAt: s.Now + socketsWait}, s.Heap.Cycles
	}

	limit, last := s.Plan.Reading.Memory, &sr.lastUse
	switch {
	case limit.State != limits.Limited:
		s.Use = MemoryUse{}
	case isNewPlan || Distance(s.Heap.Mapped, last.heap.Mapped) > limit.Bytes/heapMoveParts:
		sr.readUse(s, limit.Bytes)
	case s.Heap.RanManyFinalizers(last.heap) && s.Now >= last.at+MinUseWait: // they may have closed files
		sr.readUse(s, limit.Bytes)
	case s.Now < s.Use.StaleAt-last.wait/8: // waking costs more than reading, so not quite stale will do
	case sr.isIdle(s, limit.Bytes):
		s.Use.StaleAt = s.Now + last.wait
	default:
		sr.readUse(s, limit.Bytes)
	}
}

func (sr *Sampler) isIdle(s *Sample, limit int64) bool {
	cpu := s.CPU.Own - sr.lastUse.cpu
	return cpu > 0 && cpu < idleCPU && s.Use.IsKnown && !s.GOGC.State.IsSetByTuner() &&
		Distance(sr.Cgroups.Charged(), sr.lastUse.charged) < limit/totalMoveParts
}

func (sr *Sampler) readCPU(s *Sample, cause Cause) {
	r, cpu := &s.Plan.Reading, &s.CPU
	if r.CPULimitIsFromCgroup() && (cause == Poll || !sr.hasMeters) {
		cpu.Burst = sr.Cgroups.Burst(r.Cgroup.Level)
	} else if !sr.hasMeters {
		cpu.Burst = 0
	}
	if !sr.hasMeters {
		sr.findMeters(r)
	}
	cpu.At, cpu.Group, cpu.Throttled = s.Now, cpu.Own, 0
	if cpu.Err == nil && sr.usage != nil {
		cpu.Group, cpu.Err = sr.usage.Usage()
	}
	if cpu.Err == nil && sr.throttling != nil {
		var counts cgroup.Throttling
		counts, cpu.Err = sr.throttling.Read()
		cpu.Throttled = counts.ThrottledTime
	}
	if cpu.Err != nil {
		sr.Errors++
		sr.hasMeters = false
	}
}

func (sr *Sampler) findMeters(r *limits.Reading) {
	sr.usage, sr.throttling, sr.hasMeters = nil, nil, true
	if r.CPULimitIsFromCgroup() {
		if meter := sr.Cgroups.Meter(r.Cgroup.Level); isReadable(meter.Usage()) {
			sr.usage = meter
		}
	}
	if meter := sr.Cgroups.ThrottleMeter(nil); isReadable(meter.Read()) {
		sr.throttling = meter
	}
}

func isReadable[T any](_ T, err error) bool { return err == nil }

func (sr *Sampler) readUse(s *Sample, limit int64) {
	use, own, err := sr.Cgroups.UseUnder(limit)
	// Go's figures come last, so that what it takes meanwhile cannot pass for C memory.
	s.Heap = sr.Heap()
	last := &sr.lastUse
	last.at, last.wait, last.cpu, last.heap, last.charged = s.Now, MaxUseWait, s.CPU.Own, s.Heap, sr.Cgroups.Charged()
	// One slow read may only have been interrupted, so go by the quicker of two.
	took := sr.Now() - s.Now
	least := min(max(waitsPerRead*min(took, last.took), MinUseWait), MaxUseWait)
	last.took = took
	if err != nil {
		s.Use = MemoryUse{StaleAt: s.Now + MaxUseWait}
		return
	}
	s.Use = compare(limit, use, own, s.Heap.Mapped)
	wait := float64(s.Use.Free) / fastestGrowth
	if own.Descriptors > 0 {
		s.Use.Descriptors, s.Use.MaxDescriptors = own.Descriptors, sr.MaxOpenFiles()
	}
	if s.GOGC.State.IsSetByTuner() && s.Use.MaxDescriptors > 0 { // only a raised GOGC keeps files open
		wait = min(wait, float64(s.Use.MaxDescriptors-own.Descriptors)/fastestOpening)
	}
	last.wait = max(time.Duration(min(wait/2, MaxUseWait.Seconds())*float64(time.Second)), least)
	s.Use.StaleAt = s.Now + last.wait
}

// compare works out how the kernel's count differs from Go's, which is mapped.
func compare(limit int64, use cgroup.Use, own cgroup.Own, mapped int64) MemoryUse {
	if own.Anonymous == 0 { // not known, so take Go's word
		own.Anonymous, own.Held, use.Held = mapped, mapped, max(use.Held, mapped)
	}
	resident := min(own.Anonymous, mapped)
	return MemoryUse{
		IsKnown: true, Free: max(limit-use.Held, 0), MappedFiles: use.Mapped,
		Outside: use.Held - resident, Native: own.Anonymous - resident,
		Untouched: max(mapped-own.Anonymous-own.Swapped, 0),
	}
}
