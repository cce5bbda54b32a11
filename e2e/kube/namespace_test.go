//go:build linux

package kube

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
)

const (
	mebibyte   = 1 << 20
	testPrefix = "test-"
)

// A namespace belongs to one test, and its pods go to one node.
type namespace struct {
	name string
	node string
}

// runTogether runs several tests at once, each on both versions.
func runTogether(t *testing.T, tests map[string]func(*testing.T, namespace), labels ...string) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onBothVersions(t, test, labels...)
		})
	}
}

func newNamespace(t *testing.T, node string, labels ...string) namespace {
	t.Helper()
	return makeNamespace(t, testPrefix+strings.ToLower(rand.Text()[:8]), node, labels...)
}

func makeNamespace(t *testing.T, name string, node string, labels ...string) namespace {
	t.Helper()
	ns := namespace{name, node}
	kubectl("create", "namespace", name).run(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(ns.kubectl("get", "pods,events", "--output=wide").try(t))
		}
		kubectl("delete", "namespace", name, "--ignore-not-found", "--wait=false").run(t)
	})
	if len(labels) > 0 {
		kubectl(append([]string{"label", "namespace", name}, labels...)...).run(t)
	}
	ns.kubectl("wait", "--for=create", "serviceaccount/default", timeoutFlag).run(t)
	return ns
}

func (ns namespace) kubectl(args ...string) command {
	return kubectl(append([]string{"--namespace", ns.name}, args...)...)
}

// get returns the command that prints fields of an object.
func (ns namespace) get(object, jsonPath string) command {
	return ns.kubectl("get", object, "--output=jsonpath="+jsonPath)
}

// podSpec completes a spec in YAML, in which APP and BUSYBOX stand for images.
func (ns namespace) podSpec(spec string) string {
	spec = strings.NewReplacer("APP", appImage, "BUSYBOX", busyboxImage).Replace(spec)
	return fmt.Sprintf("nodeSelector: {kubernetes.io/hostname: %s}\nterminationGracePeriodSeconds: 1\n%s", ns.node, spec)
}

func (ns namespace) podManifest(name, spec string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s}\nspec:%s", name, indent(ns.podSpec(spec), 2))
}

// startPod returns when the pod runs.
func (ns namespace) startPod(t *testing.T, name, spec string) {
	t.Helper()
	ns.kubectl("create", "--filename=-").withInput(ns.podManifest(name, spec)).run(t)
	ns.kubectl("wait", "--for=condition=Ready", "pod/"+name, timeoutFlag).run(t)
}

// startDeployment returns when the Deployment's one pod runs.
func (ns namespace) startDeployment(t *testing.T, name, spec string) {
	t.Helper()
	ns.kubectl("create", "--filename=-").withInput(fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:%s`, name, indent(ns.podSpec(spec), 6))).run(t)
	ns.awaitRollout(t, name)
}

// awaitRollout returns the name of a Deployment's pod once it is the only one.
func (ns namespace) awaitRollout(t *testing.T, deployment string) (pod string) {
	t.Helper()
	ns.kubectl("rollout", "status", "deployment/"+deployment, timeoutFlag).run(t)
	eventually(t, func() error {
		pod = ns.kubectl("get", "pods", "--selector=app="+deployment, "--output=jsonpath={.items[*].metadata.name}").run(t)
		if len(strings.Fields(pod)) != 1 {
			return fmt.Errorf("the pods of %s are %q", deployment, pod)
		}
		return nil
	})
	ns.kubectl("wait", "--for=condition=Ready", "pod/"+pod, timeoutFlag).run(t)
	return pod
}

func indent(text string, spaces int) string {
	return strings.ReplaceAll("\n"+text, "\n", "\n"+strings.Repeat(" ", spaces)) + "\n"
}

// appState is what testdata/app says of itself.
type appState struct{ Procs, MemoryLimit, Resident int64 }

func (ns namespace) askApp(pod, path string) command {
	return kubectl("get", "--raw", fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:8080/proxy/%s", ns.name, pod, path))
}

// appState returns the first answer of the app in a pod.
func (ns namespace) appState(t *testing.T, pod string) (state appState) {
	t.Helper()
	eventually(t, func() (err error) {
		state, err = decode[appState](ns.askApp(pod, "").try(t))
		return err
	})
	return state
}
