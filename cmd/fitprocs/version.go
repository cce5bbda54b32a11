package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

type build struct {
	Schema   int    `json:"schema"`
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() build {
	return build{cli.Schema, cli.Version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func (b build) String() string { return fmt.Sprintf("fitprocs %s %s %s", b.Version, b.Go, b.Platform) }

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version, and the Go release and platform that it was built for",
		Example: "  fitprocs version --json",
		Args:    cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *asJSON {
			return cli.WriteJSON(cmd.OutOrStdout(), thisBuild())
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), thisBuild())
		return err
	}
	return cmd
}
