package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/policy"
)

// maxReport has room for some thousands of Go processes on one node.
const maxReport = 8 << 20

// Results is what the scans said of a [Selection].
type Results struct {
	containers map[container]containerResult // none for the pods of nodes that did not answer
	unanswered []Node
	oldestScan time.Time
}

type container struct {
	pod  *kube.Pod
	name string
}

// containerResult is what a scan found in one container. It is zero for a container
// without Go processes.
type containerResult struct {
	largest   *doctor.Process // of the Go processes that were checked, or nil
	findings  []doctor.Finding
	unchecked string // why something may have been missed
}

func parseReport(data []byte) (*doctor.Report, error) {
	var report doctor.Report
	if err := json.Unmarshal(data, &report); err != nil {
		return nil, fmt.Errorf("its answer is not a report: %w", err)
	}
	if report.Schema != cli.Schema {
		return nil, fmt.Errorf("its report has schema %d, but this plugin reads schema %d; use the same version of fitprocs in the cluster and for the plugin", report.Schema, cli.Schema)
	}
	for _, p := range report.Processes {
		if p == nil {
			return nil, errors.New("its report has an empty process")
		}
	}
	return &report, nil
}

// resultFor picks a running container's processes out of a scan. A scan lists only Go
// processes, so finding none shows that the container has none only if the scan began
// after it started and could read every process. Both times are by the node's clock.
func resultFor(run kube.Run, report *doctor.Report, began time.Time) (v containerResult) {
	for _, p := range report.Processes {
		if p.ContainerID != run.ID {
			continue
		}
		v.findings = append(v.findings, p.Findings...)
		if !p.Assessed() {
			v.unchecked = fmt.Sprintf("%s could not be checked: %s", p.Program, strings.Join(p.Notes, "; "))
		} else if v.largest == nil || p.RSS > v.largest.RSS {
			v.largest = p
		}
	}
	switch {
	case v.largest != nil:
		v.findings = append(v.findings, earlierRuns(run, v.largest, time.Now())...)
	case v.unchecked != "":
	case !run.Started.Before(began):
		v.unchecked = "it started after the last scan began; try again in a minute"
	case report.Unreadable > 0:
		v.unchecked = fmt.Sprintf("the scan was unable to read %s, which may include this container's", cli.Count(report.Unreadable, "process"))
	}
	return v
}

// earlierRuns returns the findings that only Kubernetes knows of, since each run of a
// container has a cgroup of its own.
func earlierRuns(run kube.Run, p *doctor.Process, now time.Time) []doctor.Finding {
	ago := max(time.Second, now.Sub(run.Killed))
	switch {
	case run.Restarts == 0:
		return nil
	case run.Killed.IsZero():
		return []doctor.Finding{*doctor.Restarted(run.Restarts, "kubectl describe pod and kubectl logs --previous may say why it was restarted")}
	}
	f := doctor.Killed(1, ago)
	if ago >= doctor.RecentKill {
		f.Dismiss()
		return []doctor.Finding{*f}
	}
	f.Message += "; Kubernetes remembers that until the pod is replaced, even after a resize"
	if p.Memory.Bytes == 0 {
		f.Change.Advice = "it has no memory limit, so its node ran out of memory: raise its memory request to what it needs"
		return []doctor.Finding{*f}
	}
	f.Change.MemoryLimit = doctor.RaisedLimit(p.Memory.Bytes)
	if soft := softLimitToRaise(p); soft > 0 {
		raised := min(doctor.RaisedLimit(min(soft, p.Memory.Bytes)), policy.DefaultMemory(f.Change.MemoryLimit))
		f.Change.Set = map[string]string{"GOMEMLIMIT": fmt.Sprint(raised>>20, "MiB")}
	}
	return []doctor.Finding{*f}
}

// softLimitToRaise returns the GOMEMLIMIT that a finding would set, or that the variable has set, or 0.
func softLimitToRaise(p *doctor.Process) int64 {
	for _, f := range p.Findings {
		if wanted, ok := goruntime.ParseGOMEMLIMIT(f.Change.Set["GOMEMLIMIT"]); ok {
			return wanted
		}
	}
	if soft := p.GOMEMLIMIT; soft != nil && soft.Bytes != nil && soft.SetBy == doctor.ByEnv {
		return *soft.Bytes
	}
	return 0
}
