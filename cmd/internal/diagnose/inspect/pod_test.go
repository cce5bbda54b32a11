package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
)

// The DaemonSet has a cgroup namespace of its own, and the host's tree mounted
// over the one that the runtime gave it.
func TestAPodLevelLimitSeenFromTheDaemonSet(t *testing.T) {
	host := newFakeHost(t)
	host.write("/proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup2 rw\n31 30 0:26 /../../../.. /sys/fs/cgroup ro - cgroup2 cgroup2 rw\n")
	const pod = "/kubepods/burstable/pod0f3c1c52-7d1e-4b0a-9a55-0123456789ab"
	container := func(pid int) string { return fmt.Sprintf("%s/%064x", pod, pid) }
	for pid := 1; pid <= 2; pid++ {
		host.add(pid, host.program, container(pid))
		host.write(host.file(pid, "cgroup"), "0::/../../.."+strings.TrimPrefix(container(pid), "/kubepods")+"\n")
		host.write("/sys/fs/cgroup"+container(pid)+"/cgroup.procs", fmt.Sprintln(pid))
		host.write("/sys/fs/cgroup"+container(pid)+"/memory.max", "max\n")
	}
	host.write("/sys/fs/cgroup"+pod+"/cpu.max", "200000 100000\n")
	host.write("/sys/fs/cgroup/kubepods/memory.max", "8589934592\n")
	host.setCounters(pod, 0, 0)

	found := host.scan(inspect.Sampling(func() {
		host.write("/sys/fs/cgroup"+pod+"/cpu.stat", "usage_usec 2000000\nnr_periods 10\nnr_throttled 10\nthrottled_usec 900000\n")
	}))
	for pid := 1; pid <= 2; pid++ {
		p := found[pid]
		for _, code := range []string{"throttled", "shared-quota"} {
			if f := findingOf(p, code); !f.Change.OnParent || f.Change.CPULimit != 3 || !strings.Contains(f.Message, "the pod's CPU limit of 2") {
				t.Errorf("%d has %s as %+v", pid, code, f)
			}
		}
		if p.Memory.State != "none" || p.Memory.NodeBytes != 8<<30 || findingOf(p, "no-memory-limit").Code != "" {
			t.Errorf("the node's memory is taken for the container's: %+v", p)
		}
	}
}

func TestAContainerIsSearchedPastItsFirstProcess(t *testing.T) {
	host := newFakeHost(t)
	id := strings.Repeat("ab", 32)
	host.add(1, host.root+"/proc/self/mountinfo", "/docker/"+id) // not Go
	host.add(2, host.program, "/docker/"+id)
	host.add(3, host.program, podGroup(3))
	if found := host.scan(&inspect.Scanner{Containers: []string{id}}); len(found) != 1 || found[2] == nil {
		t.Errorf("got %+v", found)
	}
}
