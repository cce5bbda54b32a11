package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/advise"
)

func adviseCommand() *cobra.Command {
	var (
		connection advise.Connection
		flags      advise.Flags
	)
	cmd := &cobra.Command{
		Use:   "advise --prometheus URL",
		Short: "Say what each Go service in a cluster should be given, from its history in Prometheus",
		Long:  advise.Help,
		Example: `  fitprocs advise --prometheus http://prometheus:9090
  fitprocs advise --prometheus https://mimir.example/prometheus --tenant shop --token-env TOKEN -n shop --out advice`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			server, err := connection.Server()
			if err := errors.Join(err, flags.Parse(time.Now())); err != nil {
				return err
			}
			report, err := flags.Advise(cmd.Context(), server, cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			return flags.Print(report, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	connection.Declare(cmd.Flags())
	cmd.Flags().StringVarP(&flags.Query.Namespace, "namespace", "n", "", "advise only on this one `namespace`")
	cmd.Flags().BoolP("all-namespaces", "A", false, "advise on every namespace, as it does by default")
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
	flags.Declare(cmd.Flags())
	_ = cmd.MarkFlagRequired("prometheus")
	return cmd
}
