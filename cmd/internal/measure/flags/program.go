package flags

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/runner"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/workload"
)

func (s *parser) readProgram() (err error) {
	args := s.Spec.Args
	switch {
	case s.Cluster:
		return nil
	case len(s.programs) > 0 && len(s.images) > 0:
		return errors.New("--program and --image cannot be combined; compare two programs, or two images")
	case s.workload != "" && len(s.programs)+len(s.images) > 0:
		return errors.New("--workload runs a program that is built into fitprocs, so it takes no --image or --program; to run it in a container, use --runner docker")
	case s.workload != "" && len(args) > 0 && !strings.HasPrefix(args[0], "-"):
		return fmt.Errorf("there is both --workload and the program %q; choose one", args[0])
	case s.workload != "":
		s.Spec.Workload, err = workload.Lookup(keyword(s.workload))
		return err
	case len(s.images) == 1:
		_, s.Spec.Image = splitBuild(s.images[0])
		return nil
	case len(s.images) > 1 && s.Size:
		return errors.New("size takes one --image")
	case len(s.programs) == 1:
		return errors.New("--program is for comparing builds, and there is one; add another, or put the program's command after --")
	case len(s.programs)+len(s.images) > 0:
		return s.readBuilds()
	case len(args) == 0 && s.resume:
		return resumeHint(s.out)
	case len(args) == 0:
		return errors.New("there is nothing to measure; put the program's command after --, or name a --workload or an --image")
	}
	return checkRunnable(args[0])
}

func checkRunnable(program string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("cannot run %q: %w; give its path, such as ./server, and do not quote it together with its arguments", program, errors.Unwrap(err))
	}
	return nil
}

// splitBuild reads NAME=WHAT. Without "NAME=", the name is WHAT itself.
func splitBuild(text string) (name, what string) {
	name, what, named := strings.Cut(strings.TrimSpace(text), "=")
	if !named {
		return name, name
	}
	return strings.TrimSpace(name), strings.TrimSpace(what)
}

func (s *parser) readBuilds() error {
	for _, text := range s.images {
		name, image := splitBuild(text)
		s.builds = append(s.builds, results.Build{Name: name, Image: image})
	}
	for _, text := range s.programs {
		name, program := splitBuild(text)
		if err := checkRunnable(program); err != nil {
			return err
		}
		s.builds = append(s.builds, results.Build{Name: name, Program: program})
	}
	for _, build := range s.builds {
		if build.Name == "" || build.Program+build.Image == "" {
			return errors.New("a build lacks its name or its program; write it as old=./server-v1 or old=app:1")
		}
	}
	return nil
}

func (s *parser) readContainer() error {
	if flag := s.firstGiven("image", "volume", "network", "entrypoint"); flag != "" && s.runner != runner.Auto && s.runner != runner.Docker {
		return fmt.Errorf("%s needs Docker; leave out --runner %s", flag, s.runner)
	}
	if s.container.Entrypoint != "" && len(s.images) == 0 {
		return errors.New("--entrypoint replaces an image's own; add --image")
	}
	if s.container.Network != "" && s.Spec.Workload.Backend {
		return fmt.Errorf("the %s workload reaches its backend on the host's network; leave out --network", s.Spec.Workload.Name)
	}
	s.Spec.Container = s.container
	s.Spec.Container.Volumes = nil
	for _, volume := range s.container.Volumes {
		// Docker takes a source without a slash for a named volume, and makes a missing directory, as root.
		if source, target, ok := strings.Cut(volume, ":"); ok && (strings.HasPrefix(source, ".") || strings.Contains(source, "/")) {
			path, err := filepath.Abs(source)
			if err == nil {
				_, err = os.Stat(path)
			}
			if err != nil {
				return fmt.Errorf("--volume: %w", err)
			}
			volume = path + ":" + target
		}
		s.Spec.Container.Volumes = append(s.Spec.Container.Volumes, volume)
	}
	return nil
}

// resumeHint returns the error for --resume with no program. It shows the saved
// command, and does not run it: its secrets are redacted, and the file may have come
// from anyone.
func resumeHint(dir string) error {
	const hint = "--resume needs the sweep's own flags and program as well"
	if saved, err := results.Load(dir); err == nil {
		return fmt.Errorf("%s; add --resume and --out to this:\n%s", hint, saved.Command)
	}
	return errors.New(hint)
}
