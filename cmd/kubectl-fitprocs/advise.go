package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/advise"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
	kubedoctor "github.com/fitprocs/fitprocs/cmd/internal/kube/doctor"
)

type adviseOptions struct {
	kubectl       kubectlFlags
	flags         advise.Flags
	service       string
	allNamespaces bool
}

func adviseCommand(kubectl kubectlFlags) *cobra.Command {
	o := adviseOptions{kubectl: kubectl}
	cmd := &cobra.Command{
		Use:   "advise",
		Short: "Say what each Go workload should be given, from its history in Prometheus",
		Long: advise.Help + `

The plugin finds Prometheus among the cluster's Services, and reaches it through
the API server. For one outside the cluster, or one that asks for a token or a
password, use "fitprocs advise --prometheus URL".`,
		Example: `  kubectl fitprocs advise -A
  kubectl fitprocs advise -n shop --prometheus monitoring/prometheus:9090 --out advice`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "advise on every namespace")
	cmd.Flags().StringVar(&o.service, "prometheus", "", "Prometheus' `Service`, as NAME or NAMESPACE/NAME[:PORT][/PREFIX], if it is not found by itself")
	o.flags.Declare(cmd.Flags())
	return cmd
}

func (o *adviseOptions) run(cmd *cobra.Command, _ []string) error {
	wanted, err := kube.ParseService(o.service)
	if err != nil {
		return cli.Usagef("--prometheus %w", err)
	}
	if err := o.flags.Parse(time.Now()); err != nil {
		return err
	}
	if !o.allNamespaces {
		if o.flags.Query.Namespace, err = o.kubectl.namespace(); err != nil {
			return err
		}
	}
	o.flags.KubectlFlags = o.kubectl.forCommands()
	cluster, err := o.kubectl.connect()
	if err != nil {
		return err
	}
	server, err := cluster.Prometheus(cmd.Context(), wanted)
	if err != nil {
		return err
	}
	report, err := o.flags.Advise(cmd.Context(), server, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	d := &kubedoctor.Doctor{Cluster: cluster, Progress: cmd.ErrOrStderr()}
	d.CheckPatches(cmd.Context(), report)
	return o.flags.Print(report, cmd.OutOrStdout(), cmd.ErrOrStderr())
}
