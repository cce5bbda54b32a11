//go:build linux

package kube

import (
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

var (
	// nodes are those that take any pod, by name. Tests of speed use only the first two.
	nodes []string
	// versions has a node for each version of cgroups that the cluster has.
	versions = map[string]string{}
)

// findNodes asks each node for its version of cgroups, through a pod.
func findNodes(t *testing.T) {
	const untainted = `{{range .items}}{{if not .spec.taints}}{{.metadata.name}} {{end}}{{end}}`
	nodes = strings.Fields(kubectl("get", "nodes", "--sort-by=.metadata.name", "--output=go-template="+untainted).run(t))
	if len(nodes) < 2 {
		t.Fatalf("the tests need two nodes without taints, and the cluster has %q", nodes)
	}
	for _, node := range nodes {
		ns := newNamespace(t, node)
		ns.startPod(t, "shell", `containers: [{name: shell, image: BUSYBOX}]`)
		version := "v1"
		if strings.Contains(ns.kubectl("exec", "shell", "--", "/bin/ls", "/sys/fs/cgroup").run(t), "cgroup.controllers") {
			version = "v2"
		}
		ns.kubectl("delete", "pod", "shell", "--wait=false").run(t)
		if versions[version] == "" {
			versions[version] = node
		}
	}
}

func otherNode(node string) string {
	if node == nodes[1] {
		return nodes[0]
	}
	return nodes[1]
}

// onBothVersions runs a test on a cgroup v1 node and on a v2 node, each time in a new
// namespace with the given labels.
func onBothVersions(t *testing.T, test func(*testing.T, namespace), labels ...string) {
	for _, version := range []string{"v1", "v2"} {
		t.Run(version, func(t *testing.T) {
			if versions[version] == "" {
				testenv.Lack(t, "kube-"+version, "no node has cgroup %s", version)
			}
			t.Parallel()
			test(t, newNamespace(t, versions[version], labels...))
		})
	}
}
