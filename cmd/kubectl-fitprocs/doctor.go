package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
	kubedoctor "github.com/fitprocs/fitprocs/cmd/internal/kube/doctor"
)

type doctorOptions struct {
	kubectl kubectlFlags

	query         kubedoctor.Query
	allNamespaces bool

	output  string
	verbose bool
	gate    doctor.Gate

	agentNamespace string
	nodeTimeout    time.Duration

	toolImage string
	runAs     string
	user      *kube.User // runAs, parsed
	yes       bool
}

func doctorCommand(kubectl kubectlFlags) *cobra.Command {
	o := doctorOptions{kubectl: kubectl}
	cmd := &cobra.Command{
		Use:   "doctor [KIND/NAME]",
		Short: "Find Go workloads whose settings do not fit their limits, and print fixes",
		Long: `Doctor lists the containers that run Go programs, by workload and worst first,
with what is wrong, a kubectl command that fixes it, and what that is worth.

The fitprocs Helm chart runs a DaemonSet, whose pod on each node is called the
agent and scans that node's processes. Doctor fetches the agents' latest scans
through the API server, and changes nothing. Without the DaemonSet, --tool-image
checks one pod by adding ephemeral containers to it.`,
		Example: `  kubectl fitprocs doctor -A
  kubectl fitprocs doctor -n shop deployment/web --check
  kubectl fitprocs doctor -n shop pod/web-0 --tool-image registry.example/fitprocs:1`,
		Args: cobra.MaximumNArgs(2), // kubectl takes KIND NAME too
		RunE: o.run,
	}
	flags := cmd.Flags()
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "check every namespace")
	flags.StringVarP(&o.query.Selector, "selector", "l", "", "check only pods with these `labels`, such as app=web")
	flags.StringVarP(&o.query.Container, "container", "c", "", "check only containers with this `name`")
	flags.StringVarP(&o.output, "output", "o", "text", "the `format`: text or json")
	flags.BoolVar(&o.verbose, "verbose", false, "give the reason for each finding, and other ways to fix it")
	o.gate.Declare(flags, "exit with status 3 if a finding is a warning or an error, or else with 1 if anything could not be checked")
	flags.StringVar(&o.agentNamespace, "agent-namespace", "fitprocs", "the `namespace` of the fitprocs DaemonSet")
	flags.DurationVar(&o.nodeTimeout, "node-timeout", 20*time.Second, "how long to wait for each node")
	flags.StringVar(&o.toolImage, "tool-image", "", "check one pod without the DaemonSet, from ephemeral containers of this `image`, which must hold /fitprocs")
	flags.StringVar(&o.runAs, "run-as", "", "the `UID:GID` for --tool-image, if the pod does not state its user")
	flags.BoolVarP(&o.yes, "yes", "y", false, "add ephemeral containers without asking")
	return cmd
}

func (o *doctorOptions) run(cmd *cobra.Command, args []string) error {
	if o.output != "text" && o.output != "json" {
		return cli.Usagef("--output %q is not a format; use text or json", o.output)
	}
	if err := errors.Join(o.gate.Parse(), o.parseSource(args), o.parseQuery(args)); err != nil {
		return err
	}
	report, err := o.examine(cmd)
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		cli.Warnf(cmd.ErrOrStderr(), "%s", warning)
	}
	if o.output == "json" {
		err = cli.WriteJSON(cmd.OutOrStdout(), report)
	} else {
		err = report.WriteText(cmd.OutOrStdout(), o.verbose)
	}
	switch {
	case err != nil:
		return err
	case len(report.Unanswered) > 0 && report.OldestScan == nil:
		return errors.New("no node answered, for the reasons listed above; if the fitprocs DaemonSet is in another namespace, name that with --agent-namespace; " +
			"if it is not installed, install the Helm chart or use --tool-image")
	case o.gate.Check:
		return report.Check(o.gate.FailOn)
	}
	return nil
}

func (o *doctorOptions) parseSource(args []string) (err error) {
	switch {
	case o.nodeTimeout <= 0:
		return cli.Usagef("--node-timeout %v leaves no time for an answer; use a time such as 20s", o.nodeTimeout)
	case o.agentNamespace == "":
		return cli.Usagef("--agent-namespace is empty; name the namespace of the fitprocs DaemonSet")
	case o.toolImage != "" && len(args) == 0:
		return cli.Usagef("--tool-image checks one pod; name it or its workload, as in deployment/web")
	case o.runAs == "":
		return nil
	case o.toolImage == "":
		return cli.Usagef("--run-as has no effect without --tool-image")
	}
	o.user, err = parseUser(o.runAs)
	return err
}

func (o *doctorOptions) parseQuery(args []string) (err error) {
	if _, err := labels.Parse(o.query.Selector); err != nil {
		return cli.Usagef("--selector %q: %v", o.query.Selector, err)
	}
	if len(args) > 0 && (o.allNamespaces || o.query.Selector != "") {
		return cli.Usagef("the name of a pod or workload cannot be combined with --all-namespaces or --selector; give one or the other")
	}
	if o.allNamespaces {
		return nil
	}
	if o.query.Namespace, err = o.kubectl.namespace(); err != nil || len(args) == 0 {
		return err
	}
	if o.query.Target, err = kube.ParseRef(o.query.Namespace, strings.Join(args, "/")); err != nil {
		return cli.WithStatus(cli.ExitUsage, err)
	}
	return nil
}

func (o *doctorOptions) examine(cmd *cobra.Command) (*kubedoctor.Report, error) {
	cluster, err := o.kubectl.connect()
	if err != nil {
		return nil, err
	}
	d := &kubedoctor.Doctor{Cluster: cluster, Progress: cmd.ErrOrStderr()}
	selection, err := d.Select(cmd.Context(), o.query)
	if err != nil {
		return nil, err
	}
	var results *kubedoctor.Results
	if o.toolImage == "" {
		results, err = d.AskAgents(cmd.Context(), selection, o.agentNamespace, o.nodeTimeout)
	} else {
		results, err = o.runTool(cmd, d, selection)
	}
	if err != nil {
		return nil, err
	}
	return kubedoctor.Summarise(selection, results, o.gate.Ignore, o.kubectl.forCommands()), nil
}

func (o *doctorOptions) runTool(cmd *cobra.Command, d *kubedoctor.Doctor, selection *kubedoctor.Selection) (*kubedoctor.Results, error) {
	pod, err := selection.KeepOne()
	if err != nil {
		return nil, err
	}
	var targets []string
	for _, run := range pod.Runs {
		if run.Running() {
			targets = append(targets, run.Container)
		}
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "This adds an ephemeral container with the image %s to the pod %s/%s, one for each of these containers: %s.\n"+
		"Each exits within seconds, but stays in the pod's spec until the pod is deleted.\n",
		cli.Printable(o.toolImage), pod.Namespace, pod.Name, strings.Join(targets, ", "))
	if !o.yes {
		if err := confirm(cmd); err != nil {
			return nil, err
		}
	}
	return d.RunTool(cmd.Context(), pod, o.toolImage, o.user)
}
