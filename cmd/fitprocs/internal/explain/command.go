// Package explain shows the limits that bind a process and what follows from them.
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
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/inspect"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

type options struct {
	pid          int
	root         string
	cpus, memory string
	json         bool
}

// Command returns `fitprocs explain`.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "explain [PID]",
		Short: "Show a process's limits, and the GOMAXPROCS and GOMEMLIMIT that fit them",
		Long: `Show a process's cgroups, its CPU and memory limits, the GOMAXPROCS and
GOMEMLIMIT that fitprocs would set, and what Go and automaxprocs would choose.

With a PID, that process's own variables apply where they can be read, and
FITPROCS_ variables set here override them. For a Go program it also shows the
values that the program really has.`,
		Example: `  fitprocs explain
  sudo fitprocs explain $(pidof api)
  fitprocs explain --cpus 500m --memory 256Mi`,
		Args: cobra.MaximumNArgs(1),
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.IntVar(&o.pid, "pid", 0, "explain the process with this `ID` instead of this one")
	flags.StringVar(&o.root, "root", "", "read proc/self and the cgroup files from a copy in `DIR`")
	flags.StringVar(&o.cpus, "cpus", "", "assume this CPU `limit`, such as 1.5 or 500m")
	flags.StringVar(&o.memory, "memory", "", "assume this memory `limit`, such as 512Mi")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("pid", "root")
	_ = cmd.MarkFlagDirname("root")
	return cmd
}

func (o *options) run(cmd *cobra.Command, args []string) error {
	given := cmd.Flags().Changed
	if len(args) == 1 {
		pid, err := strconv.ParseInt(strings.TrimSpace(args[0]), 10, 32)
		if err != nil {
			return cli.Usagef("%q is not a process ID: give a number above 0", args[0])
		}
		if given("pid") || given("root") {
			return cli.Usagef("give one of a PID, --pid and --root")
		}
		o.pid = int(pid)
	}
	whatIf, err := o.whatIf(given("cpus"), given("memory"))
	if err != nil {
		return err
	}
	if err := checkTarget(o, given("pid") || len(args) == 1, given("root")); err != nil {
		return err
	}
	doc, err := o.explain(cmd.Context(), whatIf)
	if err != nil {
		return err
	}
	if o.json {
		return cli.WriteJSON(cmd.OutOrStdout(), doc)
	}
	for _, warning := range doc.Warnings {
		cli.Warnf(cmd.ErrOrStderr(), "%s", warning)
	}
	return writeText(cmd.OutOrStdout(), doc)
}

func (o *options) whatIf(hasCPUs, hasMemory bool) (w inspect.WhatIf, err error) {
	if hasCPUs {
		if w.CPUs, err = quantity.ParseCPU(o.cpus); err != nil || w.CPUs == 0 {
			return w, cli.Usagef("--cpus %q is not a CPU limit: give an amount above 0, such as 2, 1.5 or 500m", o.cpus)
		}
	}
	if hasMemory {
		if w.Memory, err = quantity.ParseBytes(o.memory); err != nil || w.Memory < settings.MinMemory {
			return w, cli.Usagef("--memory %q is not a memory limit: give at least 1M, with its unit, such as 512Mi", o.memory)
		}
	}
	return w, nil
}

func checkTarget(o *options, hasPID, hasRoot bool) error {
	switch {
	case hasPID && o.pid <= 0:
		return cli.Usagef("%d is not a process ID: give a number above 0", o.pid)
	case hasPID && runtime.GOOS != "linux":
		return fmt.Errorf("a PID needs Linux's /proc, and this is %s", runtime.GOOS)
	case hasRoot:
		const want = "give the directory that holds the copied proc/ and sys/"
		info, err := os.Stat(o.root)
		if err != nil {
			return fmt.Errorf("cannot read --root %q: %w; %s", o.root, errors.Unwrap(err), want)
		}
		if !info.IsDir() {
			return fmt.Errorf("--root %q is not a directory; %s", o.root, want)
		}
		_, noProc := os.Stat(filepath.Join(o.root, "proc"))
		_, noSys := os.Stat(filepath.Join(o.root, "sys"))
		if errors.Is(noProc, fs.ErrNotExist) && errors.Is(noSys, fs.ErrNotExist) {
			return fmt.Errorf("--root %q has no proc/ in it; %s", o.root, want)
		}
	}
	return nil
}

func (o *options) explain(ctx context.Context, w inspect.WhatIf) (document, error) {
	if o.pid != 0 {
		return explainProcess(ctx, o.pid, w)
	}
	var s *inspect.Snapshot
	var refusal error
	if o.root != "" {
		s, refusal = inspect.Copy(o.root, w)
	} else {
		s, refusal = inspect.Self(ctx, w)
	}
	if err := s.Plan.Err(); err != nil {
		return document{}, cli.WithStatus(cli.ExitUsage, err)
	}
	return newDocument(s), refusal
}

func explainProcess(ctx context.Context, pid int, w inspect.WhatIf) (document, error) {
	w.Env = map[string]string{}
	for _, entry := range os.Environ() {
		// What exec has set for us says nothing of the other process.
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "FITPROCS_") && value != "" && name != mark.ExecVariable {
			w.Env[name] = value
		}
	}
	scan, err := (&inspect.Scanner{PIDs: []int{pid}, WhatIf: w}).Scan(ctx)
	if err != nil {
		return document{}, err
	}
	s := scan.Snapshots[0]
	switch {
	case s.Missing:
		return document{}, fmt.Errorf("no process %d is visible: it has ended, or is in another PID namespace", pid)
	case s.Plan.Settings.Mode == "":
		return document{}, fmt.Errorf("process %d cannot be explained: %s", pid, strings.Join(s.Notes, "; "))
	}
	// The caller's own settings are usage; another process's are a warning.
	own := inspect.Plan{BadSettings: slices.DeleteFunc(slices.Clone(s.Plan.BadSettings), func(bad inspect.BadSetting) bool { return w.Env[bad.Name] == "" })}
	if err := own.Err(); err != nil {
		return document{}, cli.WithStatus(cli.ExitUsage, err)
	}
	doc := newDocument(s)
	if doc.otherProcess = true; w.CPUs == 0 && w.Memory == 0 {
		doc.addLive(s)
	}
	if s.Env == nil {
		doc.Warnings = append(doc.Warnings, "the process's own variables are left out, since they cannot be read; run as its user or as root to include them")
	}
	return doc, nil
}
