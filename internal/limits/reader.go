package limits

import (
	"github.com/fitprocs/fitprocs/internal/limits/cgroup"
	"github.com/fitprocs/fitprocs/internal/limits/osinfo"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Reader reads one process's limits repeatedly. When a source fails, its last good value
// is kept. As long as nothing changes, a read allocates nothing.
type Reader struct {
	Process *cgroup.Process
	// ReadFile, if set, reads the files that the settings name. It is for another process,
	// whose paths may mean something else in the caller's file system.
	ReadFile func(path string) ([]byte, error)

	usable  func() int
	readJob JobReader
	origin  string // the CPU cgroup that the process was first seen in

	cpu                   cgroup.CPU
	memory                cgroup.Memory
	job                   osinfo.Job
	cpuState, memoryState State // of the cgroups
	// unconfirmed is a new cgroup v1 limit that may be half written. unconfirmedReads
	// counts the reads in a row that have found such a limit.
	unconfirmed      cgroup.CPU
	unconfirmedReads int

	cpuFile, memoryFile, requestFile amountFile
}

// JobReader reads a Windows job object.
type JobReader func() (job osinfo.Job, cpuErr, memoryErr error)

// NewReader returns a reader for a process. job may be nil.
func NewReader(process *cgroup.Process, usable func() int, job JobReader) *Reader {
	return &Reader{Process: process, usable: usable, readJob: job, origin: process.CPUPath()}
}

// Self returns a reader for the calling process.
func Self() *Reader { return NewReader(cgroup.Self(), osinfo.UsableCPUs, osinfo.ReadJob) }

// Read reads the limits, and combines them with those in the settings and from the
// platform.
func (rd *Reader) Read(s *settings.Settings, p *Platform) Reading {
	cpu, err := rd.Process.CPU()
	return rd.merge(s, p, cpu, err)
}

// Poll is like [Reader.Read], but for repeated use: it notices a move to another cgroup.
// The caller must close rd.Process afterwards.
//
// On cgroup v1 the quota and the period are separate files that are written one after
// the other, so a new pair counts only once it has been read twice. Until then Poll
// returns false. A limit that keeps changing is accepted after maxUnconfirmedReads.
func (rd *Reader) Poll(s *settings.Settings, p *Platform) (Reading, bool) {
	const maxUnconfirmedReads = 2
	rd.Process.Refresh()
	cpu, err := rd.Process.CPU()
	isNew := cpu.Cores != rd.cpu.Cores || cpu.Period != rd.cpu.Period
	confirmed := rd.unconfirmedReads > 0 && cpu == rd.unconfirmed
	if cpu.V1 && isNew && !rd.keepsLastCPULimit(cpu) && !confirmed && rd.unconfirmedReads < maxUnconfirmedReads {
		rd.unconfirmed = cpu
		rd.unconfirmedReads++
		return Reading{}, false
	}
	return rd.merge(s, p, cpu, err), true
}

// keepsLastCPULimit reports whether the file that gave the last CPU limit can no longer
// be read, and no lower limit was found.
func (rd *Reader) keepsLastCPULimit(found cgroup.CPU) bool {
	return rd.cpu.Source != "" && found.Unread.Has(rd.cpu.Level) && (found.Source == "" || found.Cores > rd.cpu.Cores)
}

func (rd *Reader) merge(s *settings.Settings, p *Platform, cpu cgroup.CPU, cpuErr error) Reading {
	r := Reading{CPUs: rd.usable(), Path: rd.Process.CPUPath()}
	r.Moved = r.Path != rd.origin && rd.origin != ""
	rd.addCPUCgroup(&r, cpu, cpuErr)
	rd.addMemoryCgroup(&r)
	rd.addJob(&r)
	r.CPU.add(p.CPU)
	r.Memory.add(p.Memory)
	rd.addSettings(&r, s)
	r.MemoryIsShared = r.Memory.State == Limited &&
		(r.Memory == p.Memory || r.Memory.Source == rd.memory.Source && rd.memory.Level == cgroup.HiddenLevel)
	return r
}

func (rd *Reader) addCPUCgroup(r *Reading, found cgroup.CPU, err error) {
	r.Stale = rd.keepsLastCPULimit(found)
	if r.Stale {
		rd.cpu.Unread = found.Unread
	} else {
		rd.cpu = found
	}
	rd.unconfirmedReads = 0
	r.Cgroup, r.Errs[CPUCgroup] = rd.cpu, err
	rd.cpuState = rd.cpuState.next(rd.cpu.Source != "", err)
	r.CPU = CPU{rd.cpuState, rd.cpu.Cores, rd.cpu.Period, rd.cpu.Source}
}

func (rd *Reader) addMemoryCgroup(r *Reading) {
	found, err := rd.Process.Memory()
	if last := rd.memory; !found.Missed(last) || found.Source != "" && found.Bytes <= last.Bytes {
		rd.memory = found
	}
	r.Errs[MemoryCgroup] = err
	rd.memoryState = rd.memoryState.next(rd.memory.Source != "", err)
	r.Memory = Memory{rd.memoryState, rd.memory.Bytes, rd.memory.Source}
}

func (rd *Reader) addJob(r *Reading) {
	if rd.readJob == nil {
		return
	}
	job, cpuErr, memoryErr := rd.readJob()
	r.Errs[CPUJob] = cpuErr
	if cpuErr == nil {
		rd.job.Cores = job.Cores
	}
	r.Errs[MemoryJob] = memoryErr
	if memoryErr == nil {
		rd.job.MemoryBytes = job.MemoryBytes
	}
	r.CPU.add(CPU{stateOf(rd.job.Cores > 0, cpuErr), rd.job.Cores, 0, osinfo.JobSource})
	r.Memory.add(Memory{stateOf(rd.job.MemoryBytes > 0, memoryErr), rd.job.MemoryBytes, osinfo.JobSource})
}

func (rd *Reader) addSettings(r *Reading, s *settings.Settings) {
	cpu := rd.cpuFile.read(s.CPULimit, settings.CPULimitVariable, rd.parseCPUFile, rd.ReadFile)
	r.CPU.add(CPU{stateOf(cpu.value > 0, cpu.err), cpu.value, 0, cpu.source})
	r.Errs[CPULimitFile], r.AssumedMillicores[CPULimitFile] = cpu.err, cpu.assumedMillicores

	memory := rd.memoryFile.read(s.MemoryLimit, settings.MemoryLimitVariable, parseMemoryFile, rd.ReadFile)
	r.Memory.add(Memory{stateOf(memory.value > 0, memory.err), int64(min(memory.value, 1<<62)), memory.source})
	r.Errs[MemoryLimitFile] = memory.err

	request := rd.requestFile.read(s.CPURequest, settings.CPURequestVariable, rd.parseCPUFile, rd.ReadFile)
	r.Request, r.Errs[RequestFile], r.AssumedMillicores[RequestFile] = request.value, request.err, request.assumedMillicores
}
