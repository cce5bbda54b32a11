package doctor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
)

// toolTimeout includes the time to pull the image.
const toolTimeout = 3 * time.Minute

// KeepOne narrows the selection to its newest running pod, and returns that.
func (s *Selection) KeepOne() (*kube.Pod, error) {
	running := slices.DeleteFunc(slices.Clone(s.Pods), func(p *kube.Pod) bool { return !isRunning(p) })
	if len(running) == 0 {
		return nil, errors.New("no running container was selected, so there is nothing to check")
	}
	pod := slices.MaxFunc(running, func(a, b *kube.Pod) int { return a.Created.Compare(b.Created) })
	if len(s.Pods) > 1 {
		s.warnings = append(s.warnings, fmt.Sprintf("--tool-image checks one pod, so of %d pods only %s was checked", len(s.Pods), pod.Name))
	}
	s.Pods = []*kube.Pod{pod}
	return pod, nil
}

// RunTool scans each running container of a pod from an ephemeral container, whose
// image must hold /fitprocs. If user is nil, each scan runs as its container's user.
func (d *Doctor) RunTool(ctx context.Context, pod *kube.Pod, image string, user *kube.User) (*Results, error) {
	results := &Results{containers: map[container]containerResult{}, oldestScan: time.Now().UTC().Truncate(time.Second)}
	tool := kube.Tool{Image: image, Command: []string{"/fitprocs", "doctor", "--json"}, User: user}
	bar := cli.Bar(d.Progress, "checking containers", len(pod.Runs))
	defer bar.Close()
	// One at a time, or the scans would count one another's use of the CPU.
	for _, run := range pod.Runs {
		if !run.Running() {
			continue
		}
		report, err := d.scanBeside(ctx, pod, run, tool)
		if err != nil {
			return nil, fmt.Errorf("the container %s of %s cannot be checked: %w", run.Container, pod.Ref, err)
		}
		results.containers[container{pod, run.Container}] = resultFor(run, report, run.Started.Add(time.Second)) // the container is known to have started first
		_ = bar.Add(1)
	}
	return results, nil
}

func (d *Doctor) scanBeside(ctx context.Context, pod *kube.Pod, run kube.Run, tool kube.Tool) (*doctor.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	log, err := d.Cluster.RunBeside(ctx, pod.Ref, run.Container, tool, maxReport)
	if err != nil {
		return nil, err
	}
	// The log includes standard error. Its warnings are dropped here, since the report
	// has them too.
	var stdout []byte
	for line := range bytes.Lines(log) {
		if !bytes.HasPrefix(line, []byte("fitprocs: ")) {
			stdout = append(stdout, line...)
		}
	}
	report, err := parseReport(stdout)
	if err != nil {
		return nil, err
	}
	for _, p := range report.Processes {
		// From inside a pod, a cgroup's path need not show its container.
		p.ContainerID = cmp.Or(p.ContainerID, run.ID)
	}
	return report, nil
}
