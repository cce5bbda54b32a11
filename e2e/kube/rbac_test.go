//go:build linux

package kube

import (
	"fmt"
	"strings"
	"testing"
)

func testDocumentedRolesSuffice(t *testing.T) {
	removeAdditionsAtEnd(t)
	shell(documented(t, "tasks/kubernetes.md", "kind: ClusterRole")).run(t)
	onBothVersions(t, func(t *testing.T, ns namespace) {
		// awaitFix wants a command, for which doctor must have read the Deployment.
		awaitFix := func(args ...string) {
			t.Helper()
			eventually(t, func() error {
				r := ns.doctor(append(args, "--as=someone", "--as-group=fitprocs-users", "--output=json")...).try(t)
				if found, _ := findingIn(r, "app", "procs-above-quota"); found == nil || !strings.Contains(found.Fix, "patch deployment web") {
					return fmt.Errorf("no fix: %v", r)
				}
				return nil
			})
		}
		ns.startDeployment(t, "web", tooWidePod)
		if r := ns.doctor("--as=someone").try(t); r.status == 0 || !strings.Contains(r.stderr, "forbidden") {
			t.Errorf("outside the group: %v", r)
		}
		awaitFix()
		awaitFix("deployment/web")

		for _, phrase := range []string{"pods/ephemeralcontainers", "create rolebinding"} {
			shell(strings.ReplaceAll(documented(t, "tasks/kubernetes.md", phrase), "shop", ns.name)).run(t)
		}
		awaitFix("deployment/web", "--tool-image", toolImage, "--yes")
	})
}
