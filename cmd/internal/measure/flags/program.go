package flags

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/host"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/workload"
)

func (p *Parser) readProgram() (err error) {
	args := p.Spec.Program
	switch {
	case p.place == InCluster:
		return nil
	case len(p.programs) > 0 && len(p.images) > 0:
		return errors.New("--program and --image cannot be combined; compare two programs, or two images")
	case p.Spec.Workload != "" && len(p.programs)+len(p.images) > 0:
		return errors.New("--workload runs a program that is built into fitprocs, so it takes no --image or --program; to run it in a container, use --runner docker")
	case p.Spec.Workload != "" && len(args) > 0 && !strings.HasPrefix(args[0], "-"):
		return fmt.Errorf("there is both --workload and the program %q; choose one", args[0])
	case p.Spec.Workload != "":
		_, err = workload.Lookup(p.Spec.Workload)
		return err
	case len(p.images) == 1:
		_, p.Spec.Image = splitBuild(p.images[0])
		return nil
	case len(p.programs) == 1:
		return errors.New("--program is for comparing builds, and there is one; add another, or put the program's command after --")
	case len(p.programs)+len(p.images) > 0:
		return p.readBuilds()
	case len(args) == 0 && p.Resume:
		return resumeHint(p.Out)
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

func (p *Parser) readBuilds() error {
	for _, text := range p.images {
		name, image := splitBuild(text)
		p.builds = append(p.builds, results.Build{Name: name, Image: image})
	}
	for _, text := range p.programs {
		name, program := splitBuild(text)
		if err := checkRunnable(program); err != nil {
			return err
		}
		p.builds = append(p.builds, results.Build{Name: name, Program: program})
	}
	for _, build := range p.builds {
		if build.Name == "" || build.Program+build.Image == "" {
			return errors.New("a build lacks its name or its program; write it as old=./server-v1 or old=app:1")
		}
	}
	return nil
}

func (p *Parser) readContainer() error {
	if flag := p.firstGiven("image", "volume", "network", "entrypoint"); flag != "" && p.Spec.Runner != host.Auto && p.Spec.Runner != host.Docker {
		return fmt.Errorf("%s needs Docker; leave out --runner %s", flag, p.Spec.Runner)
	}
	if p.Spec.Entrypoint != "" && len(p.images) == 0 {
		return errors.New("--entrypoint replaces an image's own; add --image")
	}
	if p.Spec.Network != "" && p.Spec.Builtin().Backend {
		return fmt.Errorf("the %s workload reaches its backend on the host's network; leave out --network", p.Spec.Workload)
	}
	for i, volume := range p.Spec.Volumes {
		// Docker takes a source without a slash for a named volume, and makes a missing directory, as root.
		if source, target, ok := strings.Cut(volume, ":"); ok && (strings.HasPrefix(source, ".") || strings.Contains(source, "/")) {
			path, err := filepath.Abs(source)
			if err == nil {
				_, err = os.Stat(path)
			}
			if err != nil {
				return fmt.Errorf("--volume: %w", err)
			}
			p.Spec.Volumes[i] = path + ":" + target
		}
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
