package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/doctor"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/kube"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/kubedoctor"
)

type doctorOptions struct {
	kubectl kubectlFlags

	query         kubedoctor.Query
	allNamespaces bool

	output string
	check  bool
	failOn string
	ignore []string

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
		Short: "Find Go workloads that do not fit their limits",
		Long: `Doctor lists the containers that run Go programs, by workload and worst first,
with what is wrong and a kubectl command that fixes it.

It asks the pods of the fitprocs DaemonSet for their last scans, through the API
server, and changes nothing. Without the DaemonSet, --tool-image checks one pod
by adding ephemeral containers to it.`,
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
	flags.BoolVar(&o.check, "check", false, "exit with 3 if there is a warning or an error, and with 1 if anything was not checked")
	flags.StringVar(&o.failOn, "fail-on", "", "like --check, from this `severity` up: info, warning or error")
	flags.StringSliceVar(&o.ignore, "ignore", nil, "leave out the findings with this `code`; can be repeated")
	flags.StringVar(&o.agentNamespace, "agent-namespace", "fitprocs", "the `namespace` of the fitprocs DaemonSet")
	flags.DurationVar(&o.nodeTimeout, "node-timeout", 20*time.Second, "how long to wait for each node")
	flags.StringVar(&o.toolImage, "tool-image", "", "check one pod from ephemeral containers of this `image`, which holds /fitprocs")
	flags.StringVar(&o.runAs, "run-as", "", "the `UID:GID` for --tool-image, if the pod does not state its user")
	flags.BoolVarP(&o.yes, "yes", "y", false, "add ephemeral containers without asking")
	return cmd
}

func (o *doctorOptions) run(cmd *cobra.Command, args []string) error {
	if err := errors.Join(o.parseChecks(), o.parseSource(args), o.parseQuery(args)); err != nil {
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
		err = report.WriteText(cmd.OutOrStdout())
	}
	switch {
	case err != nil:
		return err
	case len(report.Unanswered) > 0 && report.OldestScan == nil:
		return errors.New("no node answered, for the reasons listed; if the fitprocs DaemonSet is in another namespace, use --agent-namespace, and without it, --tool-image")
	case o.check:
		return report.Check(doctor.Severity(o.failOn))
	}
	return nil
}

func (o *doctorOptions) parseChecks() error {
	if o.output != "text" && o.output != "json" {
		return cli.Usagef("--output %q is not a format; use text or json", o.output)
	}
	o.check = o.check || o.failOn != ""
	o.failOn = cmp.Or(strings.ToLower(strings.TrimSpace(o.failOn)), string(doctor.Warning))
	if doctor.Severity(o.failOn).Rank() == 0 {
		return cli.Usagef("--fail-on %q is not a severity; use info, warning or error", o.failOn)
	}
	for i, code := range o.ignore {
		if o.ignore[i] = strings.ToLower(strings.TrimSpace(code)); !slices.Contains(doctor.Codes(), o.ignore[i]) {
			return cli.Usagef("--ignore %q is not the code of a finding; use one of %s", code, strings.Join(doctor.Codes(), ", "))
		}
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
		return cli.Usagef("a name cannot be combined with --all-namespaces or --selector")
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
	d := &kubedoctor.Doctor{Cluster: cluster}
	if cli.IsTerminal(cmd.ErrOrStderr()) && os.Getenv("TERM") != "dumb" {
		d.Progress = cmd.ErrOrStderr()
	}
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
	return kubedoctor.Summarise(selection, results, o.ignore, o.kubectl.forCommands()), nil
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
	fmt.Fprintf(cmd.ErrOrStderr(), "This adds an ephemeral container of %s to the pod %s/%s, for each of: %s.\n"+
		"It exits within seconds, but stays in the pod's spec until the pod is deleted.\n",
		cli.Printable(o.toolImage), pod.Namespace, pod.Name, strings.Join(targets, ", "))
	if !o.yes {
		if err := confirm(cmd); err != nil {
			return nil, err
		}
	}
	return d.RunTool(cmd.Context(), pod, o.toolImage, o.user)
}
