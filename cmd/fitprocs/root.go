package main

import "github.com/spf13/cobra"

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "fitprocs",
		Short: "Fit Go programs to their containers",
		Long: `fitprocs fits two settings of Go programs to their containers' limits:
GOMAXPROCS, the number of threads that run Go code at once, and GOMEMLIMIT, the
amount of memory that Go's garbage collector tries to stay under. Wrong values
get a service throttled, or killed for using too much memory.

Start with "sudo fitprocs doctor". It checks the Go processes on this machine,
changes nothing, and prints a fix for each problem. On Kubernetes, use
"kubectl fitprocs doctor". To learn what each service should be given, point
"fitprocs advise" at your Prometheus. With no service at hand, try "fitprocs demo".`,
		Example: `  sudo fitprocs doctor        # what is wrong on this machine?
  fitprocs explain            # which limits apply here, and which values fit?
  fitprocs exec -- ./server   # start a program with those values`,
		Version: thisBuild().Version,
	}
	root.SetVersionTemplate(thisBuild().String() + "\n")
	addGroup(root, "Find problems:", doctorCommand(), adviseCommand(), explainCommand(), serveCommand())
	addGroup(root, "Fit a program without rebuilding it:", execCommand(), envCommand())
	addGroup(root, "Measure a service:",
		sizeCommand(), sweepCommand(), compareCommand(), reportCommand(), workloadCommand(), demoCommand())
	root.AddCommand(agentCommand(), manCommand(), versionCommand())
	return root
}

// addGroup adds commands that --help lists under one heading.
func addGroup(root *cobra.Command, heading string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading})
	for _, cmd := range commands {
		cmd.GroupID = heading
		root.AddCommand(cmd)
	}
}
