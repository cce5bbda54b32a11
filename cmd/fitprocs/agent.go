package main

import (
	"net"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/agent"
)

// agentCommand is the hidden command that "kubectl fitprocs sweep" and "kubectl
// fitprocs size" run in their pods, to send load and to read counters.
func agentCommand() *cobra.Command {
	return &cobra.Command{
		Use:    agent.Command,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := cli.UntilSignalled(cmd.Context())
			defer stop()
			listener, err := net.Listen("tcp", agent.Address)
			if err != nil {
				return err
			}
			return agent.Serve(ctx, listener, agent.Lease)
		},
	}
}
