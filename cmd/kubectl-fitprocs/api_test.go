package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/cli/clitest"
	"github.com/fitprocs/fitprocs/internal/apirecord"
)

func TestAPIFlags(t *testing.T) {
	t.Setenv("KUBECACHEDIR", "~/.kube/cache") // or the default would name this user's home
	root := newRoot()
	apirecord.Check(t, "flags-kubectl", clitest.Describe(root))
}

func TestOnlyThePluginLinksKubernetes(t *testing.T) {
	for program, want := range map[string]bool{".": true, "../fitprocs": false} {
		packages, err := exec.Command("go", "list", "-deps", program).Output()
		if err != nil || strings.Contains(string(packages), "k8s.io/") != want {
			t.Errorf("the program in %q should link k8s.io: %v; got %v and:\n%s", program, want, err, packages)
		}
	}
}
