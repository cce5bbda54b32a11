package main

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const libraryModule = "github.com/fitprocs/fitprocs"

func (p *plan) binary(s server) string { return filepath.Join(p.out, "bin", s.program) }

func (p *plan) binaries() []string {
	var all []string
	for _, s := range p.suites {
		for _, c := range s.scenarios {
			all = append(all, p.binary(c.server))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// build links the servers with the library, through a workspace of just
// those. The go command leaves a binary alone if it is up to date.
func (p *plan) build(ctx context.Context) error {
	found, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", libraryModule).Output()
	if err != nil {
		return fmt.Errorf("cannot find the servers' source (%w); run this within a checkout of fitprocs", err)
	}
	checkout := strings.TrimSpace(string(found))
	programs, library := filepath.Join(checkout, "cmd/bench/programs"), checkout
	if p.library != "" {
		if library, err = filepath.Abs(p.library); err != nil {
			return err
		}
	}
	bin := filepath.Join(p.out, "bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	// From 1.25, this go line gives the runtime the default that reads the CPU limit.
	work := filepath.Join(bin, "go.work")
	if err := os.WriteFile(work, fmt.Appendf(nil, "go 1.26.0\n\nuse %q\nuse %q\nuse %q\n", programs, library, filepath.Join(library, "fitprom")), 0o644); err != nil {
		return err
	}

	fmt.Fprintf(os.Stderr, "Building the servers against %s; the first time takes minutes.\n", library)
	// Without debugging tables they link faster. Without the commit, saved runs outlast one
	// that changes no code.
	cmd := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-buildvcs=false", "-o", bin)
	for _, binary := range p.binaries() {
		cmd.Args = append(cmd.Args, "./"+filepath.Base(binary))
	}
	cmd.Dir, cmd.Stderr = programs, os.Stderr
	cmd.Env = append(cmd.Environ(), "GOWORK="+work, "CGO_ENABLED=0")
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("cannot build the servers: %w", err)
	}
	return nil
}

// describeBuild returns the release of the server that was built, and of Go.
func (p *plan) describeBuild(s server) (string, error) {
	info, err := buildinfo.ReadFile(p.binary(s))
	if err != nil {
		return "", err
	}
	for _, dep := range info.Deps {
		if dep.Path == s.module {
			return dep.Version + ", " + info.GoVersion, nil
		}
	}
	return info.GoVersion, nil
}
