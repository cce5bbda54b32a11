// Package explain implements `fitprocs explain`, which shows a process's CPU and memory
// limits, and the GOMAXPROCS and GOMEMLIMIT that fitprocs would set.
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

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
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
		Short: "Show a process's CPU and memory limits, and the GOMAXPROCS and GOMEMLIMIT that fitprocs would set",
		Long: `Show a process's CPU and memory limits, and the GOMAXPROCS and GOMEMLIMIT that
fitprocs would set. It also shows which cgroup each limit comes from, and what
Go and automaxprocs would choose. It changes nothing.

With no PID, explain looks at its own limits, so run it inside the container.

With a PID, it uses that process's limits and environment variables. Any
FITPROCS_ variables that you set for explain override the process's. If the
process is a Go program, explain also shows the values that it has now. Reading
another user's process needs root.`,
		Example: `  # The limits of this shell or container
  fitprocs explain

  # The limits of another process, here the current shell
  fitprocs explain $$

  # What fitprocs would set under other limits
  fitprocs explain --cpus 500m --memory 256Mi`,
		Args: cobra.MaximumNArgs(1),
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.IntVar(&o.pid, "pid", 0, "look at the process with this `ID`; the same as giving PID")
	flags.StringVar(&o.root, "root", "", "read a copy of another machine's proc/ and sys/ files in `DIR`")
	flags.StringVar(&o.cpus, "cpus", "", "use this CPU `limit` instead of the real one, such as 1.5 or 500m")
	flags.StringVar(&o.memory, "memory", "", "use this memory `limit` instead of the real one, such as 512Mi")
	flags.BoolVar(&o.json, "json", false, "print JSON instead of text")
	cmd.MarkFlagsMutuallyExclusive("pid", "root")
	_ = cmd.MarkFlagDirname("root")
	return cmd
}

func (o *options) run(cmd *cobra.Command, args []string) error {
	flagIsSet := cmd.Flags().Changed
	if len(args) == 1 {
		pid, err := strconv.ParseInt(strings.TrimSpace(args[0]), 10, 32)
		if err != nil {
			return cli.Usagef("%q is not a process ID: give a number above 0", args[0])
		}
		if flagIsSet("pid") || flagIsSet("root") {
			return cli.Usagef("a PID, --pid and --root each say which process to look at: give only one of them")
		}
		o.pid = int(pid)
	}
	whatIf, err := o.whatIf(flagIsSet("cpus"), flagIsSet("memory"))
	if err != nil {
		return err
	}
	if err := checkTarget(o, flagIsSet("pid") || len(args) == 1, flagIsSet("root")); err != nil {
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
		return fmt.Errorf("looking at another process works only on Linux, and this is %s; run explain without a PID", runtime.GOOS)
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
	var refusedFile error
	if o.root != "" {
		s, refusedFile = inspect.FromCopiedFiles(o.root, w)
	} else {
		s, refusedFile = inspect.Self(ctx, w)
	}
	if err := s.Plan.Err(); err != nil {
		return document{}, cli.WithStatus(cli.ExitUsage, err)
	}
	return newDocument(s), refusedFile
}

func explainProcess(ctx context.Context, pid int, w inspect.WhatIf) (document, error) {
	w.Env = map[string]string{}
	for _, entry := range os.Environ() {
		// FITPROCS_EXEC describes this process's variables, not the other one's.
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
		return document{}, fmt.Errorf("cannot read the limits of process %d: %s", pid, strings.Join(s.Notes, "; "))
	}
	// A bad setting that the user gave to explain is a usage error. One in the other
	// process's environment is only a warning.
	own := inspect.Plan{BadSettings: slices.DeleteFunc(slices.Clone(s.Plan.BadSettings), func(bad inspect.BadSetting) bool { return w.Env[bad.Name] == "" })}
	if err := own.Err(); err != nil {
		return document{}, cli.WithStatus(cli.ExitUsage, err)
	}
	doc := newDocument(s)
	if doc.otherProcess = true; w.CPUs == 0 && w.Memory == 0 {
		doc.addLive(s)
	}
	if s.Env == nil {
		doc.Warnings = append(doc.Warnings, "cannot read the process's environment variables, so they are not taken into account; run explain as the process's user or as root")
	}
	return doc, nil
}
