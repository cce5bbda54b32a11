package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/gobinary"
	"github.com/fitprocs/fitprocs/internal/cgroup"
)

const (
	defaultPatience = 3 * time.Second
	privileges      = "run as root, or in a container with the capabilities SYS_PTRACE and DAC_READ_SEARCH"
)

// Scanner inspects processes. Reusing one saves analysing executables again.
// It runs one scan at a time.
type Scanner struct {
	PIDs   []int         // none means every visible Go process but this one
	Sample time.Duration // how long to watch CPU use and throttling; 0 for not at all

	root     string                                     // of a file tree that stands in for the machine
	patience time.Duration                              // for one process's files
	wait     func(context.Context, time.Duration) error // sleeps through the sample

	binaries binaryCache
	stuck    sync.Map // PIDs whose last read has not returned
}

// scan is the state of one pass.
type scan struct {
	*Scanner
	proc    procfs.FS
	cgroups *cgroup.Host
	names   func() map[string]Owner
	report  Report
	watches []*watch
}

// Scan fails only if /proc cannot be listed or ctx ends. Trouble with one
// process becomes a note on its row.
func (s *Scanner) Scan(ctx context.Context) (*Report, error) {
	proc, err := procfs.NewFS(s.root + "/proc")
	if err != nil {
		return nil, fmt.Errorf("processes cannot be listed: %w; mount /proc", err)
	}
	pids, err := s.list(proc)
	if err != nil {
		return nil, fmt.Errorf("processes cannot be listed: %w", err)
	}
	s.binaries.startScan()
	pass := &scan{
		Scanner: s, proc: proc, cgroups: cgroup.NewHost(s.root),
		names:  sync.OnceValue(func() map[string]Owner { return kubernetesNames(s.root + "/var/log/containers") }),
		report: Report{Schema: cli.Schema, Processes: []*Process{}, Warnings: []string{}},
	}
	for _, pid := range pids {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		pass.inspect(pid)
	}
	if err := pass.sample(ctx); err != nil {
		return nil, err
	}
	report := pass.report
	diagnose(report.Processes)
	slices.SortFunc(report.Processes, worstFirst)
	if report.Unreadable > 0 && len(s.PIDs) == 0 {
		report.Warnings = append(report.Warnings, "some processes cannot be read, so Go programs among them are missing; if that is for lack of privileges, "+privileges)
	}
	return &report, nil
}

func (s *Scanner) list(proc procfs.FS) ([]int, error) {
	if len(s.PIDs) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(s.PIDs))), nil
	}
	all, err := proc.AllProcs()
	self, _ := os.Readlink(s.root + "/proc/self") // not Getpid: /proc may be another namespace's
	var pids []int
	for _, p := range all {
		if strconv.Itoa(p.PID) != self {
			pids = append(pids, p.PID)
		}
	}
	return pids, err
}

func (s *scan) stat(pid int) (procfs.ProcStat, error) {
	p, err := s.proc.Proc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return p.Stat()
}

func gone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) }

func isZombie(stat procfs.ProcStat) bool { return stat.State == "Z" || stat.State == "X" }

// inspect adds a row for a process that was asked for, is a Go program, or
// has an executable that is at fault.
func (s *scan) inspect(pid int) {
	listed := len(s.PIDs) > 0
	stat, err := s.stat(pid)
	p := newProcess(pid, printable(stat.Comm))
	p.Threads, p.RSS = stat.NumThreads, int64(stat.RSS)*int64(os.Getpagesize())
	const kernelThread = 0x00200000 // PF_KTHREAD
	switch {
	case gone(err):
		p.missing = true
		p.notef("there is no such process; it has exited, or is in another PID namespace")
	case err != nil:
		s.report.Unreadable++
		p.notef("it cannot be read: %s", advise(err))
	case isZombie(stat):
		p.notef("it is a zombie: it has exited, and its parent has not yet waited for it")
	case stat.Flags&kernelThread != 0:
		p.notef("it is a kernel thread")
	default:
		if img := s.imageOf(pid); s.identify(p, img) || listed {
			s.describe(p, stat, img)
			listed = true
		}
	}
	if listed {
		s.report.Processes = append(s.report.Processes, p)
	}
}

// identify notes why p is not known to be a Go program, and reports whether it
// deserves a row all the same.
func (s *scan) identify(p *Process, img image) bool {
	switch {
	case img.err == nil:
		return true
	case errors.Is(img.err, gobinary.ErrNotGo):
		p.notef("it is not a Go program")
	case gone(img.err) || errors.Is(img.err, errChanged):
		p.notef("%v", errChanged)
	default:
		s.report.Unreadable++
		p.notef("its executable cannot be read: %s", advise(img.err))
		return !errors.Is(img.err, fs.ErrPermission)
	}
	return false
}

func (s *scan) describe(p *Process, stat procfs.ProcStat, img image) {
	p.Program = cmp.Or(printable(img.name), p.Program)
	group := s.cgroups.Process(p.PID)
	meter := p.readLimits(group)
	if p.Owner = ownerOf(group.CPUPath()); p.ContainerID != "" {
		names := s.names()[p.ContainerID]
		p.Namespace, p.Pod, p.Container = names.Namespace, names.Pod, names.Container
	}
	if img.err == nil {
		p.readSettings(img)
	}
	s.watches = append(s.watches, &watch{process: p, started: stat.Starttime, meter: meter})
}

var errStuck = errors.New("reading it does not finish; its file system or its memory is not responding")

// imageOf gives up on a process whose files hang, as on a dead NFS server. The
// read cannot be interrupted, so no second one starts until it returns.
func (s *Scanner) imageOf(pid int) image {
	if _, waiting := s.stuck.LoadOrStore(pid, true); waiting {
		return image{err: errStuck}
	}
	dir, done := s.root+"/proc/"+strconv.Itoa(pid), make(chan image, 1)
	go func() {
		img := readImage(dir, &s.binaries)
		s.stuck.Delete(pid)
		done <- img
	}()
	select {
	case img := <-done:
		return img
	case <-time.After(cmp.Or(s.patience, defaultPatience)):
		return image{err: errStuck}
	}
}

// advise adds the next step to an error that privileges would cure.
func advise(err error) string {
	if errors.Is(err, fs.ErrPermission) {
		return err.Error() + "; " + privileges
	}
	return err.Error()
}

func (p *Process) notef(format string, args ...any) {
	p.Notes = append(p.Notes, printable(fmt.Sprintf(format, args...)))
}

// readLimits returns the meters of the process's quotas, if it has any. A limit
// that was read counts even if another file could not be.
func (p *Process) readLimits(group *cgroup.Process) *meters {
	var err error
	if p.CPUs, err = group.AllowedCPUs(); err != nil {
		p.notef("its usable CPUs are unknown: %s", advise(err))
	}
	memory, err := group.Memory()
	p.Memory = MemoryLimit{p.limitState("memory limit", memory.Source, err), memory.Bytes, printable(memory.Source)}
	cpu, err := group.CPU()
	p.CPU = CPULimit{p.limitState("CPU quota", cpu.Source, err), cpu.Cores, printable(cpu.Source), cpu.Level > 0}
	if p.facts.leafQuota = cpu.Leaf; cpu.Source == "" {
		return nil
	}
	p.facts.period, p.facts.quotaGroup = cpu.Period, ancestor(group.CPUPath(), cpu.Level)
	return &meters{group.Meter(cpu.Level), group.ThrottleMeter(nil)}
}

func (p *Process) limitState(what, source string, err error) string {
	switch {
	case source != "" && err != nil:
		p.notef("its %s is an upper bound, since a tighter one may be in a file that cannot be read: %s", what, advise(err))
	case err != nil:
		p.notef("its %s is unknown: %s", what, advise(err))
		return Unknown
	case source == "":
		return None
	}
	return Limited
}
