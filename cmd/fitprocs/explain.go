package main

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/explain"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/quantity"
	"github.com/fitprocs/fitprocs/internal/settings"
)

type explainOptions struct {
	pid          int
	root         string
	cpus, memory string
	json         bool
}

func explainCommand() *cobra.Command {
	var o explainOptions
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

func (o *explainOptions) run(cmd *cobra.Command, args []string) error {
	doc, err := o.explain(cmd, args)
	if err != nil {
		return err
	}
	if o.json {
		return cli.WriteJSON(cmd.OutOrStdout(), doc)
	}
	for _, warning := range doc.Warnings {
		cli.Warnf(cmd.ErrOrStderr(), "%s", warning)
	}
	return doc.WriteText(cmd.OutOrStdout())
}

func (o *explainOptions) explain(cmd *cobra.Command, args []string) (*explain.Document, error) {
	flagIsSet := cmd.Flags().Changed
	if len(args) == 1 {
		pid, err := strconv.ParseInt(strings.TrimSpace(args[0]), 10, 32)
		if err != nil {
			return nil, cli.Usagef("%q is not a process ID: give a number above 0", args[0])
		}
		if flagIsSet("pid") || flagIsSet("root") {
			return nil, cli.Usagef("a PID, --pid and --root each say which process to look at: give only one of them")
		}
		o.pid = int(pid)
	}
	whatIf, err := o.whatIf(flagIsSet("cpus"), flagIsSet("memory"))
	switch {
	case err != nil:
		return nil, err
	case flagIsSet("pid") || len(args) == 1:
		return explain.Process(cmd.Context(), o.pid, whatIf)
	case flagIsSet("root"):
		return explain.CopiedFiles(o.root, whatIf)
	}
	return explain.Self(cmd.Context(), whatIf)
}

func (o *explainOptions) whatIf(hasCPUs, hasMemory bool) (w inspect.WhatIf, err error) {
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
