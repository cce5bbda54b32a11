// Package clitest holds what the tests of fitprocs and of the kubectl plugin share.
package clitest

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Describe lists commands and flags for the record under api/. A shorthand gets a line
// of its own, so that adding one to a flag does not change a recorded line.
func Describe(cmd *cobra.Command) []string {
	if cmd.Hidden {
		return nil
	}
	path := cmd.CommandPath()
	lines := []string{path}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		lines = append(lines, fmt.Sprintf("%s --%s %s default=%q", path, f.Name, f.Value.Type(), f.DefValue))
		if f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s --%s or -%s", path, f.Name, f.Shorthand))
		}
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, Describe(sub)...)
	}
	return lines
}
