//go:build linux

package kube

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

// startWebhook has a real webhook set GOMEMLIMIT with valueFrom, in the namespace's pods that
// have the label app=web.
func (ns namespace) startWebhook(t *testing.T) {
	t.Helper()
	ns.startPod(t, "webhook", `
containers:
  - name: webhook
    image: APP
    args: ["-webhook=$(ADDRESS)"]
    env: [{name: ADDRESS, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]`)
	ns.appState(t, "webhook")
	kubectl("create", "--filename=-").withInput(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
  - name: gateway.example.com
    clientConfig: {url: "https://%s:8443/", caBundle: %s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    objectSelector: {matchLabels: {app: web}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 30`, ns.name, ns.get("pod/webhook", "{.status.podIP}").run(t),
		base64.StdEncoding.EncodeToString([]byte(ns.askApp("webhook", "certificate").run(t))))).run(t)
	t.Cleanup(func() { kubectl("delete", "mutatingwebhookconfiguration", ns.name).run(t) })
	eventually(t, func() error {
		r := ns.kubectl("run", "web", "--labels=app=web", "--image="+appImage, "--dry-run=server", "--output=yaml").try(t)
		if !strings.Contains(r.stdout, "limits.memory") {
			return fmt.Errorf("the webhook does not act: %v", r)
		}
		return nil
	})
}

// Neither the policy nor doctor's patch may leave a value beside the webhook's valueFrom,
// since the API server would then refuse the pod.
func testBesideAWebhook(t *testing.T, ns namespace) {
	ns.startWebhook(t)
	ns.startDeployment(t, "web", plainPod+`
    env: [{name: GOMAXPROCS, value: "8"}]`)
	ns.awaitFinding(t, "app", "procs-above-quota", true)
	fix := ns.awaitFinding(t, "app", "memory-limit-too-high", true).Fix
	if !strings.HasPrefix(fix, "kubectl ") || !strings.Contains(fix, "a webhook gives the pod its GOMEMLIMIT") {
		t.Fatalf("the fix is %q", fix)
	}
	shell(fix).run(t)
	if state := ns.appState(t, ns.awaitRollout(t, "web")); state.Procs != 1 || state.MemoryLimit != 256*mebibyte {
		t.Errorf("got %+v", state)
	}
}
