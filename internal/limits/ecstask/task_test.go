package ecstask

import (
	"testing"

	"github.com/fitprocs/fitprocs/internal/limits"
)

func FuzzParseTask(f *testing.F) {
	f.Add([]byte(`{"Limits": {"CPU": 0.5, "Memory": 100}, "Containers": [{"Limits": {"CPU": 2}}]}`))
	f.Add([]byte(`{"Limits": {"CPU": 1e308, "Memory": 0.5}}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		got, err := parseTask(body)
		if (err != nil) != (got == bothInState(limits.Unknown)) ||
			(got.CPU.State == limits.Limited) != (got.CPU.Cores > 0) || (got.Memory.State == limits.Limited) != (got.Memory.Bytes >= 1<<20) {
			t.Errorf("%+v, %v", got, err)
		}
	})
}
