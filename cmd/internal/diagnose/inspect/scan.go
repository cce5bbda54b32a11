package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/gobinary"
	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
)

const (
	defaultTimeout   = 3 * time.Second
	privilegesAdvice = "run as root, or in a container with the capabilities SYS_PTRACE and DAC_READ_SEARCH"
)

// Scanner inspects processes. Reusing one saves analysing executables again.
// It runs one scan at a time.
type Scanner struct {
	// With neither PIDs nor Containers, a scan covers every visible Go process but
	// this one.
	PIDs       []int
	Containers []string      // full IDs; the scan covers their Go processes
	Sample     time.Duration // how long to watch CPU use and throttling; 0 for not at all
	WhatIf     WhatIf

	root    string                                     // "", or in tests a directory with a fake /proc and /sys
	timeout time.Duration                              // for one process's files
	wait    func(context.Context, time.Duration) error // sleeps through the sample

	binaries     binaryCache
	pendingReads sync.Map // PIDs whose last read has not returned
}

// Result is what one scan found.
type Result struct {
	Snapshots []*Snapshot // by PID
	// Unreadable counts the processes that could not be read, and so may be Go
	// programs that have no snapshot.
	Unreadable int
	Warnings   []string
}

// scanState is the state of one scan.
type scanState struct {
	*Scanner
	proc          procfs.FS
	cgroups       *cgroup.Host
	names         func() map[string]Owner
	machineMemory int64
	uptime        time.Duration
	loggedKills   func() map[string]Kills
	result        Result
	sampled       []*sampledProcess
}

// Scan fails only if /proc cannot be listed or ctx ends. Trouble with one
// process becomes a note in its snapshot.
func (s *Scanner) Scan(ctx context.Context) (*Result, error) {
	proc, err := procfs.NewFS(s.root + "/proc")
	if err != nil {
		return nil, fmt.Errorf("processes cannot be listed: %w; mount /proc", err)
	}
	p := &scanState{
		Scanner: s, proc: proc, cgroups: cgroup.NewHost(s.root),
		names: sync.OnceValue(func() map[string]Owner { return kubernetesNames(s.root + "/var/log/containers") }),
	}
	p.uptime = readUptime(s.root)
	p.loggedKills = sync.OnceValue(func() map[string]Kills {
		if s.root != "" { // this kernel knows nothing of that tree
			return nil
		}
		return parseKills(kernelLog(), p.uptime)
	})
	if info, err := proc.Meminfo(); err == nil && info.MemTotalBytes != nil {
		p.machineMemory = int64(*info.MemTotalBytes)
	}
	pids, err := p.list()
	if err != nil {
		return nil, fmt.Errorf("processes cannot be listed: %w", err)
	}
	s.binaries.startScan()
	for _, pid := range pids {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		p.inspect(pid)
	}
	if err := p.sample(ctx); err != nil {
		return nil, err
	}
	result := p.result
	if result.Unreadable > 0 && len(s.PIDs) == 0 {
		result.Warnings = append(result.Warnings, "some processes cannot be read, so any Go programs among them are not listed; the usual cause is a lack of privileges: "+privilegesAdvice)
	}
	return &result, nil
}

func (s *scanState) list() ([]int, error) {
	pids := slices.Clone(s.PIDs)
	if len(s.PIDs) == 0 || len(s.Containers) > 0 {
		all, err := s.proc.AllProcs()
		if err != nil {
			return nil, err
		}
		self, _ := os.Readlink(s.root + "/proc/self") // not Getpid: /proc may be another namespace's
		for _, p := range all {
			if strconv.Itoa(p.PID) != self && (len(s.Containers) == 0 || s.inContainers(p.PID)) {
				pids = append(pids, p.PID)
			}
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids), nil
}

func (s *scanState) inContainers(pid int) bool {
	id, _, _ := s.runningThread(pid)
	return slices.Contains(s.Containers, ownerOf(s.cgroups.Process(id).CPUPath()).ContainerID)
}

func (s *scanState) stat(pid int) (procfs.ProcStat, error) {
	p, err := s.proc.Proc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return p.Stat()
}

// runningThread returns the ID under which /proc describes a process, and its stat. That is
// not the PID once the first thread has ended by itself, as that of a C program may.
func (s *scanState) runningThread(pid int) (int, procfs.ProcStat, error) {
	stat, err := s.stat(pid)
	if err != nil || !isZombie(stat) || stat.NumThreads < 2 {
		return pid, stat, err
	}
	threads, _ := s.proc.AllThreads(pid)
	for _, thread := range threads {
		if other, err := s.stat(thread.PID); err == nil && !isZombie(other) {
			return thread.PID, other, nil
		}
	}
	return pid, stat, nil
}

func isGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) }

func isZombie(stat procfs.ProcStat) bool { return stat.State == "Z" || stat.State == "X" }

// inspect keeps a snapshot of the process if the user named it, if it is a Go program,
// or if its executable is damaged or does not respond.
func (s *scanState) inspect(pid int) {
	listed := slices.Contains(s.PIDs, pid)
	id, stat, err := s.runningThread(pid)
	p := newSnapshot(pid, Printable(stat.Comm))
	p.Threads, p.RSS = stat.NumThreads, int64(stat.RSS)*int64(os.Getpagesize())
	const kernelThread = 0x00200000 // PF_KTHREAD
	switch {
	case isGone(err):
		p.Missing = true
		p.notef("there is no such process; it has exited, or is in another PID namespace")
	case err != nil:
		s.result.Unreadable++
		p.notef("it cannot be read: %s", withAdvice(err))
	case isZombie(stat):
		p.notef("it is a zombie: it has exited, and its parent has not yet waited for it")
	case stat.Flags&kernelThread != 0:
		p.notef("it is a kernel thread")
	case strings.HasPrefix(stat.Comm, "runc:["):
		// runc is written in Go. While it starts a container or a probe, it is inside
		// that container with variables of its own, which say nothing of the program's.
		p.notef("it is the container runtime, about to start a program")
	default:
		if img := s.imageOf(id, listed); s.identify(p, img) || listed {
			s.describe(p, id, stat, img)
			listed = true
		}
	}
	if listed {
		s.result.Snapshots = append(s.result.Snapshots, p)
	}
}

// identify reports whether p belongs in a scan that did not name it. If p is not known
// to be a Go program, it adds a note that says why.
func (s *scanState) identify(p *Snapshot, img processImage) bool {
	switch {
	case img.err == nil:
		return true
	case errors.Is(img.err, gobinary.ErrNotGo):
		p.notef("it is not a Go program")
	case isGone(img.err) || errors.Is(img.err, errChanged):
		p.notef("%v", errChanged)
	default:
		s.result.Unreadable++
		p.notef("its executable cannot be read: %s", withAdvice(img.err))
		return !errors.Is(img.err, fs.ErrPermission)
	}
	return false
}

func (s *scanState) describe(p *Snapshot, id int, stat procfs.ProcStat, img processImage) {
	p.Program = cmp.Or(Printable(img.name), p.Program)
	group := s.cgroups.Process(id)
	p.Owner = ownerOf(group.CPUPath())
	if p.Owner.ContainerID != "" {
		names := s.names()[p.Owner.ContainerID]
		p.Owner.Namespace, p.Owner.Pod, p.Owner.Container = names.Namespace, names.Pod, names.Container
	}
	// Inside a cgroup namespace the path may name the container but not its pod, so
	// the variable that Kubernetes sets counts as evidence too.
	_, hasVariable := img.env[kubernetesVariable]
	p.InPod = p.Owner.PodUID != "" || p.Owner.Pod != "" || hasVariable && p.Owner.ContainerID != ""
	delete(img.env, kubernetesVariable)

	s.readLimits(p, group, img)
	s.readMemory(p, id)
	s.readHistory(p, stat, group)
	p.addImage(img)
	sampled := newSampledProcess(p, stat.Starttime, group)
	sampled.id, sampled.readCollector = id, img.collectorReader(s.dirOf(id))
	s.sampled = append(s.sampled, sampled)
}

func (s *Snapshot) addImage(img processImage) {
	s.Env = img.env
	if img.err != nil {
		return
	}
	b := img.binary.Build
	b.GoVersion, b.Package, b.DefaultGODEBUG = Printable(b.GoVersion), Printable(b.Package), validUTF8(b.DefaultGODEBUG)
	s.Binary = &b
	if path := img.loaded.Path; strings.HasPrefix(path, "/") && fileName(path) != img.name {
		s.notef("its Go code is in %s", path)
	}
	if img.envErr != nil {
		s.notef("its environment cannot be read: %s", withAdvice(img.envErr))
	}
	if img.liveErr != nil {
		s.notef("its settings are inferred from its executable and environment, because they cannot be read from its memory: %s", withAdvice(img.liveErr))
	} else {
		s.Live = &img.live
	}
}

var errReadHangs = errors.New("the read timed out, because the process's file system or memory is not responding")

func (s *Scanner) dirOf(pid int) string { return s.root + "/proc/" + strconv.Itoa(pid) }

func (s *Scanner) imageOf(pid int, named bool) processImage {
	dir, override := s.dirOf(pid), s.WhatIf.Env
	return unlessItHangs(s, pid, processImage{err: errReadHangs}, func() processImage { return readImage(dir, &s.binaries, named, override) })
}

// unlessItHangs gives up on a process whose files hang, as on a dead NFS server. The
// read cannot be interrupted, so no second one starts until it returns.
func unlessItHangs[T any](s *Scanner, pid int, otherwise T, read func() T) T {
	if _, waiting := s.pendingReads.LoadOrStore(pid, true); waiting {
		return otherwise
	}
	done := make(chan T, 1)
	go func() {
		result := read()
		s.pendingReads.Delete(pid)
		done <- result
	}()
	select {
	case result := <-done:
		return result
	case <-time.After(cmp.Or(s.timeout, defaultTimeout)):
		return otherwise
	}
}

// withAdvice returns the error's text, and for a denied access also what to do.
func withAdvice(err error) string {
	if errors.Is(err, fs.ErrPermission) {
		return err.Error() + "; " + privilegesAdvice
	}
	return err.Error()
}

// readLimits keeps a limit that it could read even if another cgroup's file failed.
func (s *scanState) readLimits(p *Snapshot, group *cgroup.Process, img processImage) {
	usable, err := group.AllowedCPUs()
	if err != nil {
		p.notef("its usable CPUs are unknown: %s", withAdvice(err))
	}
	reader := limits.NewReader(group, func() int { return usable }, nil)
	reader.ReadFile = img.files.read
	r := p.plan(sources{env: envOf(img.planEnv), reader: reader, whatIf: s.WhatIf})
	p.noteFailure("memory limit", r.Memory.State, cmp.Or(r.Errs[limits.MemoryCgroup], r.Errs[limits.MemoryLimitFile]))
	p.noteFailure("CPU limit", r.CPU.State, cmp.Or(r.Errs[limits.CPUCgroup], r.Errs[limits.CPULimitFile]))
	p.readChains(s.root, group, s.WhatIf)
	p.Limits.MachineMemory = s.machineMemory
}

func (s *Snapshot) noteFailure(what string, state limits.State, err error) {
	switch {
	case err == nil:
	case state == limits.Limited:
		s.notef("its %s is an upper bound, because a lower limit may be in a file that cannot be read: %s", what, withAdvice(err))
	default:
		s.notef("its %s is unknown: %s", what, withAdvice(err))
	}
}
