package runner

import (
	"fmt"
	"sync"
	"time"

	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
)

// Process is a started program with all its descendants.
type Process struct {
	done    chan struct{}
	started time.Time
	exit    Exit // valid once done is closed

	address string
	members func() []int
	sample  func() Usage
	stop    func() error

	mu   sync.Mutex
	last Usage
}

// TargetContainer returns the container whose PID namespace this process shares, as
// an ephemeral container does with its target. Its counters can be read, but it
// cannot be stopped or waited for.
func TargetContainer() *Process {
	const first = 1
	process := cgroup.NewHost("").Process(first)
	g := &cgroupReader{meter: process.Meter(0)}
	if quota, err := process.CPU(); err == nil && quota.Cores > 0 {
		g.throttling = process.ThrottleMeter(nil)
	}
	members := func() []int { return descendants([]int{first}) }
	return &Process{started: time.Now(), members: members, sample: func() Usage { return g.addCounters(processUsage(members())) }}
}

// Exit is how a program ended.
type Exit struct {
	Err     error // nil for status 0
	Elapsed time.Duration
}

// Usage is what a program has used since it started.
type Usage struct {
	// Age is the time from the start to the reading of CPU and Throttle.
	Age time.Duration
	// CPU and Throttle are nil where the system does not count them.
	CPU      *time.Duration
	Throttle *cgroup.Throttling
	// PeakMemory sums the peak resident size of its processes, and PeakThreads
	// is the most seen at a reading. Both are zero where unknown.
	PeakMemory  int64
	PeakThreads int
}

// Done is closed when the program's first process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for [Process.Done].
func (p *Process) Wait() Exit {
	<-p.done
	return p.exit
}

// Address is the program's IP address on a network of its own, or "" on the host's.
func (p *Process) Address() string { return p.address }

// PIDs lists the program's processes, where they are visible.
func (p *Process) PIDs() []int { return p.members() }

// Usage reads the counters. If they have disappeared with the program, as a
// container's do, it returns their last values.
func (p *Process) Usage() Usage {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.sample()
	if now.CPU != nil {
		p.last.Age, p.last.CPU = time.Since(p.started), now.CPU
	}
	if now.Throttle != nil {
		p.last.Throttle = now.Throttle
	}
	p.last.PeakMemory = max(p.last.PeakMemory, now.PeakMemory)
	p.last.PeakThreads = max(p.last.PeakThreads, now.PeakThreads)
	return p.last
}

// Stop ends the program and its descendants, waits for the last of their
// output, and removes their cgroup or container. Later calls do nothing more.
func (p *Process) Stop() error {
	if err := p.stop(); err != nil {
		return fmt.Errorf("cannot clean up after the program: %w; the next sweep will try again", err)
	}
	return nil
}
