package cgroup

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

// Each case runs for 100 periods of 100 ms, read at every step or only at the end.
func TestThrottlingCountsEveryLevel(t *testing.T) {
	type level struct {
		quota              string
		periods, throttled int // in each step
	}
	const one, two = "100000 100000", "200000 100000"
	for name, c := range map[string]struct {
		pod, app level
		localMS  int // -1 for a kernel without the file
		want     Throttling
	}{
		"its own quota":             {level{"max", 0, 0}, level{one, 1, 1}, 50, Throttling{100, 100, 5 * time.Second}},
		"an equal quota above":      {level{one, 1, 1}, level{one, 1, 0}, -1, Throttling{100, 100, 5 * time.Second}},
		"a looser quota above":      {level{two, 1, 1}, level{one, 1, 0}, 50, Throttling{100, 100, 5 * time.Second}},
		"both at once":              {level{one, 1, 1}, level{one, 1, 1}, 50, Throttling{100, 100, 5 * time.Second}},
		"neither":                   {level{one, 1, 0}, level{one, 1, 0}, 0, Throttling{100, 0, 0}},
		"a shorter period below":    {level{one, 1, 1}, level{"10000 10000", 10, 0}, -1, Throttling{100, 100, 5 * time.Second}},
		"a quota that is not shown": {level{"max", 0, 0}, level{one, 1, 0}, 60, Throttling{100, 60, 6 * time.Second}},
	} {
		for _, stride := range []int{5, 100} {
			root := tree(t, "0::/pod/app", v2Mount, "cg/pod/cpu.max", c.pod.quota, "cg/pod/app/cpu.max", c.app.quota)
			advance := func(steps int) {
				for dir, l := range map[string]level{"cg/pod": c.pod, "cg/pod/app": c.app} {
					testenv.WriteFile(t, filepath.Join(root, dir, "cpu.stat"),
						fmt.Sprintf("nr_periods %d\nnr_throttled %d\nthrottled_usec %d\n", steps*l.periods, steps*l.throttled, steps*l.throttled*50_000))
				}
				if c.localMS >= 0 {
					testenv.WriteFile(t, filepath.Join(root, "cg/pod/app/cpu.stat.local"), fmt.Sprintf("throttled_usec %d\n", steps*c.localMS*1000))
				}
			}
			advance(0)
			meter := NewHost(root).Process(0).ThrottleMeter(nil)
			var got Throttling
			var err error
			for steps := 0; steps <= 100; steps += stride {
				advance(steps)
				got, err = meter.Read()
			}
			if got != c.want || err != nil {
				t.Errorf("%s, read every %d periods: %+v, %v; want %+v", name, stride, got, err, c.want)
			}
		}
	}
}
