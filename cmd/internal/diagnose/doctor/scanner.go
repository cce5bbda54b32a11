package doctor

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
)

// Scanner takes snapshots and diagnoses them, for doctor and serve.
type Scanner struct {
	Ignore []string // the codes of findings to leave out
	// AsksDocker runs the docker command for the names and restarts of its containers.
	AsksDocker bool

	processes inspect.Scanner
	names     []string // what the user called each of processes.Containers
}

var containerName = regexp.MustCompile(`^/?[a-zA-Z0-9][a-zA-Z0-9_.-]+$`)

// NewScanner accepts PIDs separated by spaces or commas, as pidof and pgrep print
// them, and the names or IDs of Docker containers.
func NewScanner(args []string, sample time.Duration) (*Scanner, error) {
	if sample < 0 || sample > 0 && sample < usualPeriod {
		return nil, cli.Usagef("--sample %v is too short to show throttling, which the kernel counts in periods of 100ms; use 100ms or more, or 0 for no sample", sample)
	}
	s := &Scanner{processes: inspect.Scanner{Sample: sample}}
	for _, arg := range args {
		words := strings.Fields(strings.ReplaceAll(arg, ",", " "))
		if len(words) == 0 {
			words = []string{arg} // an empty $PID must not mean "every process"
		}
		for _, word := range words {
			const shortID = 12 // the length of a container's short ID, which can be all digits
			switch pid, err := strconv.ParseInt(word, 10, 32); {
			case err == nil && pid > 0 && len(word) < shortID:
				s.processes.PIDs = append(s.processes.PIDs, int(pid))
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
		id, err := inspect.DockerContainerID(name)
		if err != nil {
			return nil, fmt.Errorf("%q is not a PID or a running Docker container: %w; for a program of that name, give $(pidof %s)", name, err, name)
		}
		s.processes.Containers = append(s.processes.Containers, id)
	}
	return s, nil
}

// Scan also warns of each named container in which it found no Go process.
func (s *Scanner) Scan(ctx context.Context) (*Report, error) {
	result, err := s.processes.Scan(ctx)
	if err != nil {
		return nil, err
	}
	if s.AsksDocker {
		result.AddDockerFacts(ctx)
	}
	report := Diagnose(result, s.Ignore...)
	for _, name := range s.emptyContainers(report) {
		report.Warnings = append(report.Warnings, "no Go process is visible in the container "+name+"; either it runs no Go program, or Docker runs it on another machine or in a virtual machine")
	}
	return report, nil
}

func (s *Scanner) emptyContainers(report *Report) (names []string) {
	for i, id := range s.processes.Containers {
		if !slices.ContainsFunc(report.Processes, func(p *Process) bool { return p.ContainerID == id && p.GoVersion != "" }) {
			names = append(names, s.names[i])
		}
	}
	return names
}

// ScanAndWarn is like Scan, and adds a warning for the processes that could not be
// checked. A report gives the reason in a note, but metrics have no place for notes.
func (s *Scanner) ScanAndWarn(ctx context.Context) (*Report, error) {
	report, err := s.Scan(ctx)
	if err != nil {
		return nil, err
	}
	var problems []string
	for _, p := range report.Processes {
		if !p.Assessed() {
			problems = append(problems, whyUnchecked(p))
		}
	}
	if len(problems) > 0 {
		report.Warnings = append(report.Warnings, strings.Join(problems, ". "))
	}
	return report, nil
}
