package osinfo

// JobSource names the origin of a Windows limit.
const JobSource = "Windows job object"

// Job holds the limits of the process's innermost job object. Zero means none.
type Job struct {
	Cores       float64
	MemoryBytes int64
}

// jobRate is JOBOBJECT_CPU_RATE_CONTROL_INFORMATION. Its value is a union of
// CpuRate, Weight, and MinRate with MaxRate.
type jobRate struct{ flags, value uint32 }

// cores converts the rate, which is in ten-thousandths of the whole machine, to a CPU
// limit. It returns 0 for a weight, or for a rate that only sends notifications.
func (r jobRate) cores(machineCPUs int) float64 {
	const enable, hardCap, minMax, whole = 0x1, 0x4, 0x10, 10000
	var rate uint32
	switch {
	case r.flags&enable == 0:
	case r.flags&hardCap != 0:
		rate = r.value
	case r.flags&minMax != 0:
		rate = r.value >> 16
	}
	if rate >= whole {
		return 0
	}
	return float64(rate) * float64(machineCPUs) / whole
}

// jobMemory returns the tighter of the limits that flags switch on.
func jobMemory(flags uint32, perProcess, perJob uint64) int64 {
	const processLimit, jobLimit, none = 0x100, 0x200, 1 << 62
	limit := uint64(none)
	if flags&processLimit != 0 {
		limit = min(limit, perProcess)
	}
	if flags&jobLimit != 0 {
		limit = min(limit, perJob)
	}
	return int64(limit % none)
}
