package main

import (
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/cli/clitest"
	"github.com/fitprocs/fitprocs/internal/apirecord"
)

func TestAPIFlags(t *testing.T) {
	root := newRoot()
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	apirecord.Check(t, "flags", clitest.Describe(root))
}
