package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
	kubetestbed "github.com/fitprocs/fitprocs/cmd/internal/kube/testbed"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/flags"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

const aboutCopies = `

Each run starts a copy of the workload's pod. The copy has none of the workload's
labels, so no Service sends it requests. The load generator runs in a pod of its
own, on another node if there is one.

The command lists what it will create, and asks before it starts. It never changes
the workload, and its pods end by themselves even if the command is killed.`

func sweepCommand(kubectl kubectlFlags) *cobra.Command {
	return withSweepFlags(kubectl, flags.Sweep, &cobra.Command{
		Use:     "sweep KIND/NAME --url URL --tool-image IMAGE [flags]",
		Short:   "Find the best GOMAXPROCS, or other setting, by measuring copies of a workload",
		Long:    "Find the best GOMAXPROCS, or other setting, by measuring copies of a workload." + aboutCopies,
		Example: "  kubectl fitprocs sweep -n shop deployment/web --url http://:8080/ --procs 1,2,8 --tool-image registry.example/fitprocs:1",
	})
}

func sizeCommand(kubectl kubectlFlags) *cobra.Command {
	return withSweepFlags(kubectl, flags.Size, &cobra.Command{
		Use:     "size KIND/NAME --cpus LIMITS --rate RATE --slo OBJECTIVE --url URL --tool-image IMAGE [flags]",
		Short:   "Find the CPU and memory that a workload needs to hold a latency objective",
		Long:    "Find the CPU and memory that a workload needs to hold a latency objective." + aboutCopies,
		Example: "  kubectl fitprocs size -n shop deployment/web --cpus 0.5,1,2 --rate 500 --slo p99=50ms --url http://:8080/ --tool-image registry.example/fitprocs:1",
	})
}

type measureOptions struct {
	kubectl kubectlFlags
	sweep   *flags.Parser

	container, toolImage, runAs, generatorCPUs string
	priorityClass                              string
	keepAnnotations                            []string
	bypassMesh, yes                            bool
}

// withSweepFlags gives cmd the flags and the action that sweep and size share.
func withSweepFlags(kubectl kubectlFlags, declare func(*pflag.FlagSet, flags.Place) *flags.Parser, cmd *cobra.Command) *cobra.Command {
	fs := cmd.Flags()
	o := &measureOptions{kubectl: kubectl, sweep: declare(fs, flags.InCluster)}
	fs.StringVar(&o.container, "container", "", "measure the container of this `name` (default: the first)")
	fs.StringVar(&o.toolImage, "tool-image", "", "an `image` that contains /fitprocs, which sends the load and reads the copies' counters")
	fs.StringVar(&o.runAs, "run-as", "", "the `UID:GID` that the container runs as, if its pod does not state it")
	fs.StringVar(&o.generatorCPUs, "generator-cpus", "2", "the CPU `limit` of the load generator's pod")
	fs.StringVar(&o.priorityClass, "priority-class", "", "the priority `class` of the pods (default: the cluster's lowest, so that they evict no other pod)")
	fs.StringSliceVar(&o.keepAnnotations, "keep-annotation", nil, "give the copies the workload's annotations that begin with this `text`; repeatable")
	fs.BoolVar(&o.bypassMesh, "bypass-mesh", false, "have the sidecar of Istio or Linkerd leave the load's port unguarded, for a mesh that demands mutual TLS")
	fs.BoolVarP(&o.yes, "yes", "y", false, "create the pods without asking")
	_ = cmd.MarkFlagRequired("tool-image")
	cmd.Args, cmd.RunE = cobra.RangeArgs(1, 2), o.run // kubectl takes KIND NAME too
	return cmd
}

func (o *measureOptions) run(cmd *cobra.Command, args []string) error {
	config := kubetestbed.Config{ToolImage: o.toolImage, BypassMesh: o.bypassMesh, PriorityClass: o.priorityClass}
	var err error
	if config.GeneratorCPUs, err = quantity.ParseCPU(o.generatorCPUs); err != nil || config.GeneratorCPUs < 0.001 {
		return cli.Usagef("--generator-cpus %.40q is not a CPU limit; write one such as 2 or 500m", o.generatorCPUs)
	}
	if config.User, err = parseUser(o.runAs); err != nil {
		return err
	}
	ref, err := o.copyWorkload(cmd.Context(), &config, strings.Join(args, "/"))
	if err != nil {
		return err
	}
	words := slices.Concat([]string{"kubectl", "fitprocs", cmd.Name()}, o.kubectl.forCommands(),
		[]string{"-n", ref.Namespace, ref.String(), "--container", config.Copy.Container, "--tool-image", o.toolImage, "--generator-cpus", o.generatorCPUs})
	if o.runAs != "" {
		words = append(words, "--run-as", o.runAs)
	}
	for _, prefix := range o.keepAnnotations {
		words = append(words, "--keep-annotation", prefix)
	}
	if o.bypassMesh {
		words = append(words, "--bypass-mesh")
	}
	if cmd.Flags().Changed("priority-class") {
		words = append(words, "--priority-class="+o.priorityClass)
	} else if config.PriorityClass, err = kubetestbed.LowestPriorityClass(cmd.Context(), config.Cluster); err != nil {
		return err
	}
	request, err := o.sweep.Parse(flags.Subject{
		Words: words, CopyOf: fmt.Sprintf("%s in %s, container %s", ref, ref.Namespace, config.Copy.Container), CPUs: config.Copy.CPUs, Memory: config.Copy.Memory,
	})
	if err != nil {
		return err
	}
	config.WritePlan(cmd.ErrOrStderr(), ref, request.Spec)
	if !o.yes {
		if err := confirm(cmd); err != nil {
			return err
		}
	}
	ctx, stop := cli.UntilSignalled(cmd.Context())
	defer stop()
	return request.Run(ctx, config.Open, cmd.OutOrStdout(), cmd.ErrOrStderr())
}

func (o *measureOptions) copyWorkload(ctx context.Context, c *kubetestbed.Config, name string) (ref kube.Ref, err error) {
	if c.Namespace, err = o.kubectl.namespace(); err != nil {
		return ref, err
	}
	if ref, err = kube.ParseRef(c.Namespace, name); err != nil {
		return ref, cli.WithStatus(cli.ExitUsage, err)
	}
	if c.Cluster, err = o.kubectl.connect(); err != nil {
		return ref, err
	}
	template, err := c.PodTemplate(ctx, ref)
	if err != nil {
		return ref, err
	}
	if c.Copy, err = kubetestbed.NewCopy(template, o.container, o.keepAnnotations...); err != nil {
		return ref, fmt.Errorf("cannot copy %s: %w", ref, err)
	}
	return ref, nil
}
