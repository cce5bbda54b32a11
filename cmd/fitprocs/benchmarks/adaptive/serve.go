package main

import (
	"os"
	"os/exec"

	"github.com/spf13/cobra"
	"go.uber.org/automaxprocs/maxprocs"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/workload"
)

const automaxprocsVariable = "USE_AUTOMAXPROCS"

// serveCommand runs a built-in workload under the candidate that the
// environment names.
func serveCommand() *cobra.Command {
	serve := &cobra.Command{Use: "serve", Hidden: true}
	neighbour := serve.PersistentFlags().Bool("neighbour", false, "also start another busy process under the same CPU limit")
	for _, w := range workload.All() {
		cmd := &cobra.Command{Use: w.Name}
		program := w.Flags(cmd.Flags())
		cmd.RunE = func(cmd *cobra.Command, _ []string) error {
			if err := applyCandidate(); err != nil {
				return err
			}
			if *neighbour {
				// The sweep ends it with the server.
				if err := exec.CommandContext(cmd.Context(), os.Args[0], "spin").Start(); err != nil {
					return err
				}
			}
			return program(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		}
		serve.AddCommand(cmd)
	}
	return serve
}

func applyCandidate() (err error) {
	if os.Getenv(automaxprocsVariable) != "" {
		_, err = maxprocs.Set()
	} else if os.Getenv("FITPROCS_MODE") != "" {
		_, err = fitprocs.Start(fitprocs.Config{})
	}
	return err
}

func spinCommand() *cobra.Command {
	return &cobra.Command{Use: "spin", Hidden: true, Run: func(cmd *cobra.Command, _ []string) {
		for cmd.Context().Err() == nil {
			continue
		}
	}}
}
