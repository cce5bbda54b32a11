package ecstask

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/fitprocs/fitprocs/internal/limits"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// parseTask reads the reply to /task. Limits, or either of its fields, is left
// out when unset:
//
//	{"Limits": {"CPU": 0.5, "Memory": 1024}, "Containers": [...]}
func parseTask(body []byte) (limits.Platform, error) {
	var task *struct {
		Limits struct {
			CPU    float64 // vCPUs
			Memory float64 // MiB
		}
	}
	err := json.Unmarshal(body, &task)
	if err == nil && task == nil {
		err = errors.New("it is null")
	}
	if err != nil {
		return bothInState(limits.Unknown), fmt.Errorf("the reply is not a task description: %w", err)
	}
	cpu, memory := task.Limits.CPU, task.Limits.Memory
	if cpu < 0 || cpu > quantity.MaxCPUs || (memory != 0 && memory < 1) || memory > 1<<40 {
		return bothInState(limits.Unknown), fmt.Errorf("the task's limits are out of range: %v vCPUs and %v MiB", cpu, memory)
	}
	found := bothInState(limits.None)
	if cpu > 0 {
		found.CPU = limits.CPU{State: limits.Limited, Cores: cpu, Source: Source}
	}
	if memory > 0 {
		found.Memory = limits.Memory{State: limits.Limited, Bytes: int64(memory * (1 << 20)), Source: Source}
	}
	return found, nil
}
