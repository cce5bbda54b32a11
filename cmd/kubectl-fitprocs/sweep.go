package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
	kubetestbed "github.com/fitprocs/fitprocs/cmd/internal/kube/testbed"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/agent"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/flags"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

const aboutCopies = `

Each run starts a copy of the workload's pod. The copy has none of the workload's
labels, so no Service sends it requests. The load generator runs in a pod of its
own, on another node if there is one.

The command lists what it will create, and asks before it starts. It never changes
the workload, and its pods end by themselves even if the command is killed.`

func sweepCommand(kubectl kubectlFlags) *cobra.Command {
	return withSweepFlags(kubectl, flags.Command{Cluster: true}, &cobra.Command{
		Use:     "sweep KIND/NAME --url URL --tool-image IMAGE [flags]",
		Short:   "Find the best GOMAXPROCS, or other setting, by measuring copies of a workload",
		Long:    "Find the best GOMAXPROCS, or other setting, by measuring copies of a workload." + aboutCopies,
		Example: "  kubectl fitprocs sweep -n shop deployment/web --url http://:8080/ --procs 1,2,8 --tool-image registry.example/fitprocs:1",
	})
}

func sizeCommand(kubectl kubectlFlags) *cobra.Command {
	return withSweepFlags(kubectl, flags.Command{Cluster: true, Size: true}, &cobra.Command{
		Use:     "size KIND/NAME --cpus LIMITS --rate RATE --slo OBJECTIVE --url URL --tool-image IMAGE [flags]",
		Short:   "Find the smallest CPU limit at which a workload holds a latency objective",
		Long:    "Find the smallest CPU limit at which a workload holds a latency objective." + aboutCopies,
		Example: "  kubectl fitprocs size -n shop deployment/web --cpus 0.5,1,2 --rate 500 --slo p99=50ms --url http://:8080/ --tool-image registry.example/fitprocs:1",
	})
}

type measureOptions struct {
	kubectl kubectlFlags
	sweep   *flags.Options

	container, toolImage, runAs, generatorCPUs string
	yes                                        bool
}

// withSweepFlags gives cmd the flags and the action that sweep and size share.
func withSweepFlags(kubectl kubectlFlags, kind flags.Command, cmd *cobra.Command) *cobra.Command {
	fs := cmd.Flags()
	o := &measureOptions{kubectl: kubectl, sweep: flags.Declare(fs, kind)}
	fs.StringVar(&o.container, "container", "", "measure the container of this `name` (default: the first)")
	fs.StringVar(&o.toolImage, "tool-image", "", "an `image` that contains /fitprocs, which sends the load and reads the copies' counters")
	fs.StringVar(&o.runAs, "run-as", "", "the `UID:GID` that the container runs as, if its pod does not state it")
	fs.StringVar(&o.generatorCPUs, "generator-cpus", "2", "the CPU `limit` of the load generator's pod")
	fs.BoolVarP(&o.yes, "yes", "y", false, "create the pods without asking")
	_ = cmd.MarkFlagRequired("tool-image")
	cmd.Args, cmd.RunE = cobra.RangeArgs(1, 2), o.run // kubectl takes KIND NAME too
	return cmd
}

func (o *measureOptions) run(cmd *cobra.Command, args []string) error {
	config := kubetestbed.Config{ToolImage: o.toolImage}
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
	request, err := o.sweep.Parse(flags.Subject{
		Words: words, CopyOf: fmt.Sprintf("%s in %s, container %s", ref, ref.Namespace, config.Copy.Container), CPUs: config.Copy.CPUs, Memory: config.Copy.Memory,
	})
	if err != nil {
		return err
	}
	config.Largest, config.RunTime, config.Runs = upperBounds(request.Spec)
	printPlan(cmd, ref, config, len(request.Spec.SecretEnv)+len(request.Spec.Env) > 0)
	if !o.yes {
		if err := confirm(cmd); err != nil {
			return err
		}
	}
	request.Open = func(ctx context.Context) (testbed.Testbed, error) { return kubetestbed.Open(ctx, config) }
	ctx, stop := cli.UntilSignalled(cmd.Context())
	defer stop()
	return request.Run(ctx, cmd.OutOrStdout(), cmd.ErrOrStderr())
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
	if c.Copy, err = kubetestbed.NewCopy(template, o.container); err != nil {
		return ref, fmt.Errorf("cannot copy %s: %w", ref, err)
	}
	return ref, nil
}

// upperBounds returns the largest limits of a sweep, the longest that a run can take,
// and the most runs.
func upperBounds(s sweep.Spec) (largest testbed.Launch, runTime time.Duration, runs int) {
	launches := s.Launches()
	largest = launches[0]
	for _, l := range launches {
		largest.CPUs, largest.Memory = max(largest.CPUs, l.CPUs), max(largest.Memory, l.Memory)
	}
	loads, turns := 1, 1
	if s.Alternate > 0 {
		loads, turns = len(s.Loads), int(s.Duration/s.Alternate)+1
	}
	// Each turn, and the warm-up, ends with its last requests and a few calls through the API server.
	perTurn := cmp.Or(s.Timeout, sweep.DefaultTimeout) + 5*time.Second
	runTime = s.ReadyTimeout + s.Warmup + time.Duration(loads)*(s.Duration+time.Duration(turns+1)*perTurn)
	runs = len(s.Candidates) * len(s.Loads) / loads * s.Rounds
	if s.Objective != nil {
		runs += analysis.MaxRateRuns
	}
	return largest, runTime, runs
}

func printPlan(cmd *cobra.Command, ref kube.Ref, c kubetestbed.Config, passesVariables bool) {
	limit := "no CPU limit"
	if c.Largest.CPUs > 0 {
		limit = "a CPU limit of up to " + quantity.FormatNumber(c.Largest.CPUs)
	}
	lines := []string{
		fmt.Sprintf("This creates the following Jobs in the namespace %s, with the label %s. It does not change %s.", ref.Namespace, kubetestbed.Label, ref),
		fmt.Sprintf("  - up to %d copies of its pod, one at a time, with %s for the container %s.", c.Runs+1, limit, c.Copy.Container),
		"    They have none of its labels, so no Service sends them requests.",
		"    They keep its configuration and secrets, so they reach the same databases and queues.",
	}
	if passesVariables {
		lines = append(lines, "    The variables that you pass are written into their pod specs, where anyone who may read pods can see them.")
	}
	if len(c.Copy.Emptied) > 0 {
		lines = append(lines, "    These volumes become empty directories: "+strings.Join(c.Copy.Emptied, ", ")+".")
	}
	lines = append(lines,
		fmt.Sprintf("  - one pod of %s for the load generator, with a CPU limit of %s.", c.ToolImage, quantity.FormatNumber(c.GeneratorCPUs)),
		fmt.Sprintf("All are removed at the end. If this command is killed, the load generator stops by itself within %v, and the copy within %v.", agent.Lease, kubetestbed.LongestLife(c.RunTime).Round(time.Second)))
	for _, line := range lines {
		fmt.Fprintln(cmd.ErrOrStderr(), cli.Printable(line))
	}
}
