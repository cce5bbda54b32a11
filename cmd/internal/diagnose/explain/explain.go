// Package explain shows a process's CPU and memory limits, and the GOMAXPROCS and
// GOMEMLIMIT that fitprocs would set.
package explain

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/mark"
)

// Self explains the limits of this process.
func Self(ctx context.Context, w inspect.WhatIf) (*Document, error) {
	return withOwnSettings(inspect.Self(ctx, w))
}

// CopiedFiles explains the limits in a copy of another machine's proc/ and sys/.
func CopiedFiles(root string, w inspect.WhatIf) (*Document, error) {
	const want = "give the directory that holds the copied proc/ and sys/"
	info, err := os.Stat(root)
	if err != nil {
		return nil, fmt.Errorf("cannot read --root %q: %w; %s", root, errors.Unwrap(err), want)
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("--root %q is not a directory; %s", root, want)
	}
	_, noProc := os.Stat(filepath.Join(root, "proc"))
	_, noSys := os.Stat(filepath.Join(root, "sys"))
	if errors.Is(noProc, fs.ErrNotExist) && errors.Is(noSys, fs.ErrNotExist) {
		return nil, fmt.Errorf("--root %q has no proc/ in it; %s", root, want)
	}
	return withOwnSettings(inspect.FromCopiedFiles(root, w))
}

// withOwnSettings describes a snapshot whose settings all came from the user, so that a
// bad one is a usage error.
func withOwnSettings(s *inspect.Snapshot, refusedFile error) (*Document, error) {
	if err := s.Plan.Err(); err != nil {
		return nil, cli.WithStatus(cli.ExitUsage, err)
	}
	return newDocument(s), refusedFile
}

// Process explains the limits of another process. This process's FITPROCS_ variables
// take the place of that one's.
func Process(ctx context.Context, pid int, w inspect.WhatIf) (*Document, error) {
	switch {
	case pid <= 0:
		return nil, cli.Usagef("%d is not a process ID: give a number above 0", pid)
	case runtime.GOOS != "linux":
		return nil, fmt.Errorf("looking at another process works only on Linux, and this is %s; run explain without a PID", runtime.GOOS)
	}
	w.Env = map[string]string{}
	for _, entry := range os.Environ() {
		// FITPROCS_EXEC describes this process's variables, not the other one's.
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "FITPROCS_") && value != "" && name != mark.ExecVariable {
			w.Env[name] = value
		}
	}
	scan, err := (&inspect.Scanner{PIDs: []int{pid}, WhatIf: w}).Scan(ctx)
	if err != nil {
		return nil, err
	}
	s := scan.Snapshots[0]
	switch {
	case s.Missing:
		return nil, fmt.Errorf("no process %d is visible: it has ended, or is in another PID namespace", pid)
	case s.Plan.Settings.Mode == "":
		return nil, fmt.Errorf("cannot read the limits of process %d: %s", pid, strings.Join(s.Notes, "; "))
	}
	// A bad setting that the user gave to explain is a usage error. One in the other
	// process's environment is only a warning.
	own := inspect.Plan{BadSettings: slices.DeleteFunc(slices.Clone(s.Plan.BadSettings), func(bad inspect.BadSetting) bool { return w.Env[bad.Name] == "" })}
	if err := own.Err(); err != nil {
		return nil, cli.WithStatus(cli.ExitUsage, err)
	}
	doc := newDocument(s)
	doc.otherProcess = true
	if w.CPUs == 0 && w.Memory == 0 {
		doc.addLive(s)
	}
	if s.Env == nil {
		doc.Warnings = append(doc.Warnings, "cannot read the process's environment variables, so they are not taken into account; run explain as the process's user or as root")
	}
	return doc, nil
}
