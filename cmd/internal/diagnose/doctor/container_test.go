package doctor

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
)

func TestTheLargestWorthComesFirst(t *testing.T) {
	throttledFor := func(d time.Duration) *inspect.Snapshot {
		s := bigHost{version: "go1.22.0", quota: 1, procs: 1, throttled: 5}.snapshot()
		s.Sample.Throttling.ThrottledTime, s.Limits.CPUChain[0].Path = d, "/"+d.String()
		return s
	}
	killed := memoryCase{max: 1000, soft: 900, held: 100}.snapshot()
	killed.History.Kills.Count = 1
	snapshots := []*inspect.Snapshot{
		bigHost{version: "go1.26.0", procs: 64}.snapshot(),
		collecting(memoryCase{max: 1000, soft: 900, held: 30}, 10),
		bigHost{version: "go1.22.0", quota: 1, procs: 64}.snapshot(), // an error, but idle
		throttledFor(100 * time.Millisecond),
		throttledFor(300 * time.Millisecond),
		killed,
	}
	for i, s := range snapshots {
		s.PID = i
		if len(s.Limits.MemoryChain) > 0 {
			s.Limits.MemoryChain[0].Path += string(rune('a' + i))
		}
	}
	report := Diagnose(&inspect.Result{Snapshots: snapshots})
	var order []int
	for _, p := range report.Processes {
		order = append(order, p.PID)
	}
	const total = "1 kill for lack of memory, and about 0.43 CPUs, and up to 400 ms of waiting a second, for 30MiB more memory (estimated)"
	if !slices.Equal(order, []int{5, 4, 3, 2, 1, 0}) || report.Worth.String() != total {
		t.Errorf("got %v, worth %s", order, report.Worth)
	}
}

func TestAContainerHasOneLineForEachFindingAndOneFix(t *testing.T) {
	var snapshots []*inspect.Snapshot
	for pid := range 3 {
		s := bigHost{version: "go1.26.0", quota: 3, procs: 8, throttled: 9, env: map[string]string{"GOMAXPROCS": "8"}}.snapshot()
		s.PID, s.Owner = pid, Owner{ContainerID: "abc", Container: "shop"}
		s.Limits.CPUChain[0].Path, s.Sample.Throttling.ThrottledTime, s.History.Restarts = "/docker/abc", 600*time.Millisecond, 2
		snapshots = append(snapshots, s)
	}
	var text strings.Builder
	if err := Diagnose(&inspect.Result{Snapshots: snapshots}).WriteText(&text, Style{}); err != nil {
		t.Fatal(err)
	}
	const want = `

shop
  error procs-above-quota (3 processes): GOMAXPROCS is 8, but the CPU limit is 3
  warning shared-quota (3 processes): 3 Go processes share the CPU limit of 3, and their GOMAXPROCS values add up to 24
  warning throttled (3 processes): the CPU limit of 3 throttled the process in 9 of 10 periods
  info restarted: the container has been restarted 2 times
  fix: docker update --cpus 4.5 abc 2>/dev/null || docker update --cpu-quota 450000 abc  # recreate the container with --cpus 4.5 --env GOMAXPROCS=1 (a restart alone keeps the old variables); docker logs abc may say why it was restarted
  worth: up to 600 ms of waiting a second (measured)

`
	if !strings.Contains(text.String(), want) {
		t.Errorf("got:\n%s", text.String())
	}
}
