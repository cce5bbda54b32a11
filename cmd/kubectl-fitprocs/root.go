package main

import (
	"bufio"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
)

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "kubectl-fitprocs",
		Short: "Fit a cluster's Go programs to their containers",
		Long: `This kubectl plugin checks whether the Go programs in a cluster have a GOMAXPROCS
and a GOMEMLIMIT that fit their CPU and memory limits, and tells what a workload
needs, from its history in Prometheus or by measuring it.

Start with "kubectl fitprocs doctor". It changes nothing, and prints a command
that fixes each problem. It needs the fitprocs Helm chart in the cluster.`,
		Example:     "  kubectl fitprocs doctor -A",
		Version:     cli.Version(),
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl fitprocs"},
	}
	root.CompletionOptions.DisableDefaultCmd = true          // its scripts would complete kubectl itself
	root.Flags().Bool("version", false, "print the version") // without -v, which is kubectl's verbosity
	flags := kubectlFlags{genericclioptions.NewConfigFlags(true)}
	flags.AddFlags(root.PersistentFlags())
	root.AddCommand(doctorCommand(flags), adviseCommand(flags), sizeCommand(flags), sweepCommand(flags))
	return root
}

// kubectlFlags are kubectl's own, which every subcommand takes.
type kubectlFlags struct{ *genericclioptions.ConfigFlags }

func (k kubectlFlags) namespace() (string, error) {
	namespace, _, err := k.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

func (k kubectlFlags) connect() (*kube.Cluster, error) {
	config, err := k.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config.UserAgent = "kubectl-fitprocs/" + cli.Version()
	return kube.Connect(config)
}

// forCommands returns the flags that a printed command needs to reach the same
// cluster. Credentials are never among them.
func (k kubectlFlags) forCommands() (words []string) {
	for _, flag := range []struct {
		name  string
		value *string
	}{{"kubeconfig", k.KubeConfig}, {"context", k.Context}, {"cluster", k.ClusterName}, {"user", k.AuthInfoName}, {"server", k.APIServer}} {
		if *flag.value != "" {
			words = append(words, "--"+flag.name, *flag.value)
		}
	}
	return words
}

// parseUser reads --run-as. It gives nil for "".
func parseUser(text string) (*kube.User, error) {
	if text == "" {
		return nil, nil
	}
	user, group, _ := strings.Cut(text, ":")
	uid, uidErr := strconv.ParseUint(user, 10, 31)
	gid, gidErr := strconv.ParseUint(group, 10, 31)
	if uidErr != nil || gidErr != nil {
		return nil, cli.Usagef("--run-as %q is not UID:GID, such as 65532:65532", text)
	}
	return &kube.User{UID: int64(uid), GID: int64(gid)}, nil
}

// confirm asks before the cluster is changed. Any answer but yes, including the end of
// the input, counts as no.
func confirm(cmd *cobra.Command) error {
	fmt.Fprint(cmd.ErrOrStderr(), "Go ahead? [y/N] ")
	answer, err := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	if err != nil {
		fmt.Fprintln(cmd.ErrOrStderr())
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer != "y" && answer != "yes" {
		return errors.New("nothing was changed; answer y, or pass --yes")
	}
	return nil
}
