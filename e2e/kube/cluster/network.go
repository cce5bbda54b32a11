//go:build linux

package cluster

import (
	"fmt"
	"strings"
)

// Everything lies in one subnet, since Docker drops other traffic on an
// internal network.
const (
	subnet         = "10.214.0.0/16"
	machineRange   = "10.214.0.0/24"
	serviceRange   = "10.214.255.0/24"
	controlAddress = "10.214.0.10"

	bridge = "fitprocs-br"
	tap    = "fitprocs-tap"
)

// Node is one of the cluster's nodes.
type Node struct {
	Name     string
	address  string
	podRange string
}

var (
	// V1Node is a container, with the host's cgroup v1.
	V1Node = Node{"v1-a", "10.214.0.11", "10.214.1.0/24"}
	// OtherV1Node is a second one.
	OtherV1Node = Node{"v1-b", "10.214.0.12", "10.214.2.0/24"}
	// V2Node is the guest, with cgroup v2 and AppArmor. Its CPUs are emulated,
	// so it shows behaviour and not timing.
	V2Node = Node{"v2", "10.214.0.13", "10.214.3.0/24"}

	// Nodes lists them all.
	Nodes          = []Node{V1Node, OtherV1Node, V2Node}
	containerNodes = []Node{V1Node, OtherV1Node}
)

// arguments returns those of node.sh.
func (n Node) arguments() []string { return []string{n.Name, n.address, n.podRange} }

// routes has a line for each node: its pods' addresses, and the way to them.
func routes() string {
	var lines strings.Builder
	for _, node := range Nodes {
		fmt.Fprintln(&lines, node.podRange, node.address)
	}
	return lines.String()
}
