package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
)

// processScanner takes snapshots and diagnoses them, for doctor and serve.
type processScanner struct {
	inspect.Scanner
	names  []string // what the user called each of Scanner.Containers
	ignore []string
}

// newScanner accepts PIDs separated by spaces or commas, as pidof and pgrep print
// them, and the names or IDs of Docker containers.
func newScanner(args []string, sample time.Duration) (*processScanner, error) {
	if sample < 0 || sample > 0 && sample < 100*time.Millisecond {
		return nil, cli.Usagef("--sample %v is too short to show throttling, which the kernel counts in periods of 100ms; use 100ms or more, or 0 for no sample", sample)
	}
	s := &processScanner{Scanner: inspect.Scanner{Sample: sample}}
	containerName := regexp.MustCompile(`^/?[a-zA-Z0-9][a-zA-Z0-9_.-]+$`)
	for _, arg := range args {
		words := strings.Fields(strings.ReplaceAll(arg, ",", " "))
		if len(words) == 0 {
			words = []string{arg} // an empty $PID must not mean "every process"
		}
		for _, word := range words {
			const shortID = 12 // the length of a container's short ID, which can be all digits
			switch pid, err := strconv.ParseInt(word, 10, 32); {
			case err == nil && pid > 0 && len(word) < shortID:
				s.PIDs = append(s.PIDs, int(pid))
			case containerName.MatchString(word) && (strings.Trim(word, "0123456789.") != "" || len(word) == shortID):
				s.names = append(s.names, word)
			default:
				return nil, cli.Usagef("%q is not a PID; give positive numbers, as from pidof NAME, or the names of Docker containers", word)
			}
		}
	}
	if runtime.GOOS != "linux" {
		return nil, fmt.Errorf("processes can be inspected only on Linux, and this is %s; run fitprocs on the host, or in a container with --pid=host", runtime.GOOS)
	}
	for _, name := range s.names {
		id, err := containerID(name)
		if err != nil {
			return nil, fmt.Errorf("%q is not a PID or a running Docker container: %w; for a program of that name, give $(pidof %s)", name, err, name)
		}
		s.Containers = append(s.Containers, id)
	}
	return s, nil
}

func containerID(name string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	out, err := exec.CommandContext(ctx, "docker", "container", "inspect", "--format", "{{.Id}} {{.State.Running}}", "--", name).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		return "", errors.New(strings.TrimSpace(string(exit.Stderr)))
	} else if err != nil {
		return "", cmp.Or(ctx.Err(), err)
	}
	id, running := strings.CutSuffix(strings.TrimSpace(string(out)), " true")
	if !running {
		return "", errors.New("the container is stopped")
	}
	return id, nil
}

// Scan also warns of each named container in which it found no Go process.
func (s *processScanner) Scan(ctx context.Context) (*doctor.Report, error) {
	result, err := s.Scanner.Scan(ctx)
	if err != nil {
		return nil, err
	}
	report := doctor.Diagnose(result, s.ignore...)
	for _, name := range s.emptyContainers(report) {
		report.Warnings = append(report.Warnings, "no Go process is visible in the container "+name+"; either it runs no Go program, or Docker runs it on another machine or in a virtual machine")
	}
	return report, nil
}

func (s *processScanner) emptyContainers(report *doctor.Report) (names []string) {
	for i, id := range s.Containers {
		if !slices.ContainsFunc(report.Processes, func(p *doctor.Process) bool { return p.ContainerID == id && p.GoVersion != "" }) {
			names = append(names, s.names[i])
		}
	}
	return names
}
