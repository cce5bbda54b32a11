//go:build linux

package kube

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// agents are the DaemonSet's pods.
var agents = namespace{name: "fitprocs"}

// TestChart holds the tests that need the DaemonSet, between one helm install
// and one helm uninstall.
func TestChart(t *testing.T) {
	requireCluster(t)
	addOperatorKinds(t)
	installChart(t)
	t.Run("Injects", awaitInjection)
	for version, node := range versions { // one at a time, since the rest need the node
		t.Run("SilentNode/"+version, func(t *testing.T) { testSilentNode(t, newNamespace(t, node)) })
	}
	t.Run("DocumentedRolesSuffice", testDocumentedRolesSuffice)
	tests := map[string]func(*testing.T, namespace){
		"PodLevelLimit":     testPodLevelLimit,
		"DetailsStayHidden": testDetailsStayHidden,
		"FixAKill":          testAKillIsRemembered,
	}
	for name, c := range fixCases {
		tests["Fix"+name] = c.test
	}
	runTogether(t, tests)
	runTogether(t, map[string]func(*testing.T, namespace){"FixStaleValue": testRestartCuresAStaleValue, "BesideAWebhook": testBesideAWebhook}, injectionLabel)
}

// installChart returns when every node has an agent. When the test ends, it
// uninstalls the chart and checks that nothing is left.
func installChart(t *testing.T) {
	t.Helper()
	removeInstallation(t) // of an interrupted run
	makeNamespace(t, agents.name, "", "pod-security.kubernetes.io/enforce=privileged")
	agents.kubectl("wait", "--for=create", "configmap/kube-root-ca.crt", timeoutFlag).run(t)
	before := objects(t)
	helm("install", "fitprocs", "deploy/chart", "--namespace", agents.name,
		"--set", "image.repository="+toolRepository+",image.tag="+toolTag+",interval=6s").run(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(agents.kubectl("logs", "daemonset/fitprocs", "--all-pods", "--tail=20").try(t))
		}
		helm("uninstall", "fitprocs", "--namespace", agents.name).run(t)
		eventually(t, func() error {
			if left := without(objects(t), before); len(left) > 0 {
				return fmt.Errorf("helm uninstall left %v", left)
			}
			return nil
		})
	})
	awaitAgents(t)
	added := strings.Join(without(objects(t), before), " ")
	for _, kind := range []string{"daemonset.", "mutatingadmissionpolicy.", "podmonitor.", "prometheusrule.", "configmap/"} {
		if !strings.Contains(added, kind) {
			t.Errorf("there is no %s among %s", kind, added)
		}
	}
}

func awaitAgents(t *testing.T) {
	t.Helper()
	everyNode := kubectl("get", "nodes", "--output=name").run(t)
	agents.get("daemonset/fitprocs", "{.status.numberReady}").eventuallyPrints(t, fmt.Sprint(len(strings.Fields(everyNode))))
}

// removeInstallation removes fitprocs from the cluster, however it got there.
func removeInstallation(t *testing.T) {
	t.Helper()
	kubectl("delete", "--ignore-not-found", "--filename=deploy/policy.yaml").run(t)
	kubectl("delete", "--ignore-not-found", "namespace", agents.name, timeoutFlag).run(t)
}

// objects lists all that is in the agents' namespace or in none, but for
// events and the tests' own namespaces.
func objects(t *testing.T) []string {
	t.Helper()
	kinds := strings.Fields(kubectl("api-resources", "--verbs=list", "--output=name").run(t))
	kinds = without(kinds, []string{"events", "events.events.k8s.io", "componentstatuses"})
	names := strings.Fields(agents.kubectl("get", strings.Join(kinds, ","), "--output=name").run(t))
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, "namespace/"+testPrefix) })
}

func without(names, others []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(others, name) })
}

// addOperatorKinds installs minimal versions of the Prometheus Operator's CRDs, which
// accept any fields. e2e/deploy checks the fields against the operator's types.
func addOperatorKinds(t *testing.T) {
	t.Helper()
	for _, kind := range []string{"PodMonitor", "PrometheusRule"} {
		definition := fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]ss}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`,
			kind, strings.ToLower(kind))
		kubectl("apply", "--filename=-").withInput(definition).run(t)
		kubectl("wait", "--for=condition=Established", "--filename=-", timeoutFlag).withInput(definition).run(t)
	}
}

// agentField returns a field of the agent on the namespace's node.
func (ns namespace) agentField(t *testing.T, jsonPath string) string {
	t.Helper()
	return agents.kubectl("get", "pods", "--field-selector=spec.nodeName="+ns.node, "--output=jsonpath={.items[0]"+jsonPath+"}").run(t)
}

// The agent is stopped with SIGSTOP, so its pod stays Running and its port accepts
// connections, but it never answers.
func testSilentNode(t *testing.T, ns namespace) {
	ns.startPod(t, "shell", `
hostPID: true
containers: [{name: shell, image: BUSYBOX, securityContext: {appArmorProfile: {type: Unconfined}}}]`)
	// A node that does answer must not make up for it.
	namespace{ns.name, otherNode(ns.node)}.startPod(t, "elsewhere", "containers: [{name: app, image: APP}]")
	ns.doctor("--check").eventuallySucceeds(t)

	// The shell sees only its node's processes, of which the agent is the one fitprocs.
	agent := ns.kubectl("exec", "shell", "--", "/bin/pidof", "fitprocs").run(t)
	signal := func(name string) { ns.kubectl("exec", "shell", "--", "/bin/kill", name, agent).run(t) }
	signal("-STOP")
	defer signal("-CONT")
	r := ns.doctor("--check", "--node-timeout=10s").try(t)
	if r.status != 1 || !strings.Contains(r.stdout, ns.node) {
		t.Errorf("want status 1 and the node %s named: %v", ns.node, r)
	}
	r = ns.doctor("--output=json", "--node-timeout=10s").try(t)
	if got, _ := decode[report](r); len(got.Unanswered) != 1 || got.Unanswered[0].Name != ns.node {
		t.Errorf("want %s alone unanswered: %v", ns.node, r)
	}
}

func testDetailsStayHidden(t *testing.T, ns namespace) {
	ns.startPod(t, "web", tooWidePod+"\n  - {name: shell, image: BUSYBOX}")
	ns.awaitFinding(t, "app", "procs-above-quota", true) // so there are details to hide
	address := ns.agentField(t, ".status.podIP")
	fetch := func(portAndPath string) result {
		return ns.kubectl("exec", "web", "--container=shell", "--", "/bin/wget", "-qO-", "http://"+address+portAndPath).try(t)
	}
	if r := fetch(":9753/metrics"); !strings.Contains(r.stdout, ns.name) {
		t.Fatalf("the pod cannot read its own metrics, so the test would show nothing: %v", r)
	}
	for portAndPath, refusal := range map[string]string{":9754/report": "Connection refused", ":9753/report": "404"} {
		if r := fetch(portAndPath); r.stdout != "" || !strings.Contains(r.stderr, refusal) {
			t.Errorf("want %q: %v", refusal, r)
		}
	}
}
