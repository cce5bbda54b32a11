package osinfo

import (
	"errors"
	"math/bits"
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

var (
	kernel32                  = syscall.NewLazyDLL("kernel32.dll")
	isProcessInJob            = kernel32.NewProc("IsProcessInJob")
	queryInformationJobObject = kernel32.NewProc("QueryInformationJobObject")
	getActiveProcessorCount   = kernel32.NewProc("GetActiveProcessorCount")
	getProcessAffinityMask    = kernel32.NewProc("GetProcessAffinityMask")

	errJobRate   = errors.New("the job object's CPU rate could not be queried")
	errJobMemory = errors.New("the job object's memory limits could not be queried")
)

const currentProcess = ^uintptr(0)

// jobLimits is JOBOBJECT_EXTENDED_LIMIT_INFORMATION.
type jobLimits struct {
	_             [2]int64 // time limits
	flags         uint32
	_             [2]uintptr                          // working set
	_             uint32                              // active processes
	_             uintptr                             // affinity
	_             [2]uint32                           // priority and scheduling classes
	_             [8 - unsafe.Sizeof(uintptr(0))]byte // C aligns what follows to 8 on 32-bit systems too
	_             [6]uint64                           // I/O counters
	processMemory uintptr
	jobMemory     uintptr
	_             [2]uintptr // peaks
}

// ReadJob reads the limits of the process's innermost job object.
func ReadJob() (job Job, cpuErr, memoryErr error) {
	const extendedLimitClass, cpuRateClass, allGroups = 9, 15, 0xffff
	var inJob int32
	if ok, _, _ := isProcessInJob.Call(currentProcess, 0, uintptr(unsafe.Pointer(&inJob))); ok == 0 || inJob == 0 {
		return Job{}, nil, nil
	}

	var rate jobRate
	if ok, _, _ := queryInformationJobObject.Call(0, cpuRateClass, uintptr(unsafe.Pointer(&rate)), unsafe.Sizeof(rate), 0); ok == 0 {
		cpuErr = errJobRate
	} else {
		machineCPUs, _, _ := getActiveProcessorCount.Call(allGroups)
		job.Cores = rate.cores(int(uint32(machineCPUs)))
	}

	var limits jobLimits
	if ok, _, _ := queryInformationJobObject.Call(0, extendedLimitClass, uintptr(unsafe.Pointer(&limits)), unsafe.Sizeof(limits), 0); ok == 0 {
		memoryErr = errJobMemory
	} else {
		job.MemoryBytes = jobMemory(limits.flags, uint64(limits.processMemory), uint64(limits.jobMemory))
	}
	return job, cpuErr, memoryErr
}

// UsableCPUs counts the CPUs that the process may run on now.
func UsableCPUs() int {
	var process, system uintptr
	ok, _, _ := getProcessAffinityMask.Call(currentProcess, uintptr(unsafe.Pointer(&process)), uintptr(unsafe.Pointer(&system)))
	if ok == 0 || process == 0 {
		return runtime.NumCPU()
	}
	return bits.OnesCount64(uint64(process))
}

// CPUTime returns the CPU time that this process has used.
func CPUTime() (time.Duration, error) {
	var created, exited, kernel, user syscall.Filetime
	err := syscall.GetProcessTimes(syscall.Handle(currentProcess), &created, &exited, &kernel, &user)
	ticks := func(t syscall.Filetime) time.Duration {
		return time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)
	}
	return (ticks(kernel) + ticks(user)) * 100, err
}
