package main

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const libraryModule = "github.com/fitprocs/fitprocs"

func (p *plan) binary(s server) string { return filepath.Join(p.out, "bin", s.name) }

// build links the servers with the library, through a workspace of just the
// two. The go command leaves a binary alone if it is up to date.
func (p *plan) build(ctx context.Context) error {
	found, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", libraryModule).Output()
	if err != nil {
		return fmt.Errorf("cannot find the servers' source (%w); run this within a checkout of fitprocs", err)
	}
	checkout := strings.TrimSpace(string(found))
	programs, library := filepath.Join(checkout, "cmd/fitprocs/benchmarks/servers/programs"), checkout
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
	if err := os.WriteFile(work, fmt.Appendf(nil, "go 1.26.0\n\nuse %q\nuse %q\n", programs, library), 0o644); err != nil {
		return err
	}

	fmt.Fprintf(os.Stderr, "Building the servers against %s; the first time takes minutes.\n", library)
	// Without debugging tables they link faster.
	cmd := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", bin)
	for _, s := range p.servers {
		cmd.Args = append(cmd.Args, "./"+s.name)
	}
	cmd.Dir, cmd.Stderr = programs, os.Stderr
	cmd.Env = append(cmd.Environ(), "GOWORK="+work, "CGO_ENABLED=0")
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("cannot build the servers: %w", err)
	}
	return nil
}

// version returns the release of the server that was built.
func (p *plan) version(s server) string {
	if info, err := buildinfo.ReadFile(p.binary(s)); err == nil {
		for _, dep := range info.Deps {
			if dep.Path == s.module {
				return dep.Version
			}
		}
	}
	return "unknown"
}
