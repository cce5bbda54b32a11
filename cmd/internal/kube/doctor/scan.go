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
	assessed  bool // at least one Go process was checked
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
		if p.Assessed() {
			v.assessed = true
		} else {
			v.unchecked = fmt.Sprintf("%s could not be checked: %s", p.Program, strings.Join(p.Notes, "; "))
		}
	}
	switch {
	case v.assessed || v.unchecked != "":
	case !run.Started.Before(began):
		v.unchecked = "it started after the last scan began; try again in a minute"
	case report.Unreadable > 0:
		v.unchecked = fmt.Sprintf("the scan was unable to read %s, which may include this container's", cli.Count(report.Unreadable, "process"))
	}
	return v
}
