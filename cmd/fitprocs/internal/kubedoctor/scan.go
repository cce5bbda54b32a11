package kubedoctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/doctor"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/kube"
)

// maxReport has room for some thousands of Go processes on one node.
const maxReport = 8 << 20

// Results is what the scans said of a [Selection].
type Results struct {
	verdicts   map[container]verdict // none for the pods of nodes that did not answer
	unanswered []Node
	oldestScan time.Time
}

type container struct {
	pod  *kube.Pod
	name string
}

// verdict is what a scan said of one container. Without Go processes it is zero.
type verdict struct {
	assessed  bool // some Go process was
	findings  []doctor.Finding
	unchecked string // why something may have been missed
}

func parseReport(data []byte) (*doctor.Report, error) {
	var report doctor.Report
	if err := json.Unmarshal(data, &report); err != nil {
		return nil, fmt.Errorf("its answer is not a report: %w", err)
	}
	if report.Schema != cli.Schema {
		return nil, fmt.Errorf("its report has schema %d, and this plugin reads %d; use one version of fitprocs for both", report.Schema, cli.Schema)
	}
	for _, p := range report.Processes {
		if p == nil {
			return nil, errors.New("its report has an empty process")
		}
	}
	return &report, nil
}

// judge reads a scan's verdict on a running container. A scan lists only Go
// processes, so absence is a pass only if it could have seen them. The time when
// it began is by the node's clock, as the container's start is.
func judge(run kube.Run, report *doctor.Report, began time.Time) (v verdict) {
	for _, p := range report.Processes {
		if p.ContainerID != run.ID {
			continue
		}
		v.findings = append(v.findings, p.Findings...)
		if p.Assessed() {
			v.assessed = true
		} else {
			v.unchecked = fmt.Sprintf("%s could not be assessed: %s", p.Program, strings.Join(p.Notes, "; "))
		}
	}
	switch {
	case v.assessed || v.unchecked != "":
	case !run.Started.Before(began):
		v.unchecked = "it started after the last scan began; ask again in a minute"
	case report.Unreadable > 0:
		v.unchecked = fmt.Sprintf("the scan was unable to read %s, which may include this container's", count(report.Unreadable, "process"))
	}
	return v
}
