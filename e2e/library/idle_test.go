//go:build linux

package library

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

// BenchmarkIdle runs idle programs side by side, each under a quota of 1, and
// reports their CPU use in percent of a core. Give it -benchtime=60s.
//
// The targets are 0.05 for follow and 0.1 for the other two imports, above "without".
func BenchmarkIdle(b *testing.B) {
	needTwoCPUs(b)
	const memory = "FITPROCS_MEMORY_LIMIT=512Mi"
	start := func(name, mode string, env ...string) *process {
		return launch(b, testenv.NewCgroup(b, 0).Child(b, 1), name, append(env, "FITPROCS_INTERVAL=", "FITPROCS_MODE="+mode)...)
	}
	processes := map[string]*process{
		"without": start("bare", ""), "follow": start("auto", "follow"),
		"follow-with-memory": start("auto", "follow", memory), "heapbudget": start("heapbudget", "follow", memory),
		"adaptive": start("adaptive", "adaptive", memory),
	}
	time.Sleep(3 * time.Second) // for adaptive mode to see that nothing is happening
	before := map[string]time.Duration{}
	for name, p := range processes {
		before[name] = p.cpuTime()
	}
	for b.Loop() {
		time.Sleep(time.Second)
	}
	for name, p := range processes {
		b.ReportMetric(100*(p.cpuTime()-before[name]).Seconds()/b.Elapsed().Seconds(), name+"-%core")
	}
	b.ReportMetric(0, "ns/op")
	if !processes["adaptive"].do("state").Status.Adaptive.Active {
		b.Error("adaptive mode was not at work")
	}
}

// cpuTime reads the clock that clock_getcpuclockid(3) names, without waking the probe.
func (p *process) cpuTime() time.Duration {
	const schedulerClock = 2
	var now unix.Timespec
	must(p.t, unix.ClockGettime(int32(^p.pid()<<3|schedulerClock), &now))
	return time.Duration(now.Nano())
}
