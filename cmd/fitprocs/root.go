package main

import (
	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/explain"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/launch"
)

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:     "fitprocs",
		Short:   "Fit Go programs to their containers",
		Version: thisBuild().Version,
	}
	root.SetVersionTemplate(thisBuild().String() + "\n")
	root.AddCommand(
		explain.Command(), launch.ExecCommand(), launch.EnvCommand(),
		doctorCommand(), serveCommand(),
		sizeCommand(), sweepCommand(), compareCommand(), reportCommand(), agentCommand(), workloadCommand(), demoCommand(),
		versionCommand(),
	)
	return root
}
