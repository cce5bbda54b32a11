package doctor

import (
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/gobinary"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/goruntime"
)

// target is a process being diagnosed: its row in the report, and the other facts that
// the rules need.
type target struct {
	*Process
	snapshot *inspect.Snapshot
	live     gobinary.Live // zero if its memory cannot be read
	links    gobinary.Links

	toolchain    goruntime.Toolchain
	runtimeKnown bool
	runtime      goruntime.Runtime // as it runs
	asBuilt      goruntime.Runtime // without the GODEBUG variable

	quota       quota
	memoryGroup memoryGroup
	// standsForContainer is true for one process of each container, which gets the findings
	// that are about all of them.
	standsForContainer bool
}

// Describe returns a process's row of a report, without findings.
func Describe(s *inspect.Snapshot) *Process { return newTarget(s).Process }

func newTarget(s *inspect.Snapshot) *target {
	t := &target{snapshot: s, Process: &Process{
		PID: s.PID, Program: s.Program, Owner: s.Owner, CPUs: s.Limits.CPUs, Threads: s.Threads, RSS: s.RSS,
		CPU:    CPULimit{State: s.Limits.CPU.State, Cores: s.Limits.CPU.Cores, Source: s.Limits.CPU.Source},
		Memory: memoryLimit(&s.Limits), Collector: describeCollector(s.Sample),
		Findings: []Finding{}, Notes: append([]string{}, s.Notes...), missing: s.Missing,
	}}
	t.findQuota()
	if s.Binary != nil {
		t.readSettings()
		t.History = t.describeHistory()
	}
	return t
}

func (t *target) ownCgroup() string {
	if chain := t.snapshot.Limits.CPUChain; len(chain) > 0 {
		return chain[0].Path
	}
	return ""
}

// serviceCgroup returns the cgroup of the process's systemd service, or "". The
// service's name would not do as a key, since several users can run one of that name.
func (t *target) serviceCgroup() string {
	if !t.InService() {
		return ""
	}
	parents, _, _ := strings.Cut(t.ownCgroup(), "/"+t.Unit)
	return parents + "/" + t.Unit
}

func (t *target) place() Place {
	toRaise, _ := t.quotaToRaise()
	return Place{
		InPod: t.snapshot.InPod, Namespace: t.Namespace, Pod: t.Pod, ContainerID: t.ShortID(), Cgroup: t.ownCgroup(),
		CPU: toRaise.Cgroup, Period: toRaise.Period, Memory: t.memoryGroup.Cgroup, Swap: t.memoryGroup.swap,
	}
}
