//go:build !windows

package osinfo

// ReadJob returns no limits: only Windows has job objects.
func ReadJob() (job Job, cpuErr, memoryErr error) { return Job{}, nil, nil }
