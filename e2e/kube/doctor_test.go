//go:build linux

package kube

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// report is the JSON of kubectl fitprocs doctor.
type report struct {
	Workloads  []workload
	Unanswered []struct{ Name string } `json:"unanswered_nodes"`
}

type workload struct {
	Kind, Name, Container string
	Findings              []finding
}

type finding struct{ Code, Fix string }

// doctor puts the plugin's name first, where kubectl looks for it.
func (ns namespace) doctor(args ...string) command {
	return kubectl(append([]string{"fitprocs", "doctor", "--namespace", ns.name}, args...)...)
}

// findingIn returns a container's finding with a code, or nil. A container that
// was not assessed is an error, so that it cannot pass for a healthy one.
func findingIn(r result, container, code string) (*finding, error) {
	report, err := decode[report](r)
	if err != nil {
		return nil, err
	}
	for _, w := range report.Workloads {
		if w.Container != container {
			continue
		}
		if i := slices.IndexFunc(w.Findings, func(f finding) bool { return f.Code == code }); i >= 0 {
			return &w.Findings[i], nil
		}
		return nil, nil
	}
	return nil, fmt.Errorf("the container %s is missing from %v", container, r)
}

// awaitFinding waits until a container has a finding, or until it has not.
func (ns namespace) awaitFinding(t *testing.T, container, code string, want bool) (found *finding) {
	t.Helper()
	eventually(t, func() (err error) {
		r := ns.doctor("--output=json").try(t)
		if found, err = findingIn(r, container, code); err == nil && (found != nil) != want {
			err = fmt.Errorf("%s has %s: %t, want %t: %v", container, code, !want, want, r)
		}
		return err
	})
	return found
}

func testPodLevelLimit(t *testing.T, ns namespace) {
	ns.startPod(t, "pair", `
resources: {requests: {cpu: 10m}, limits: {cpu: 100m}}
containers:
  - {name: first, image: APP, args: [-cpu=0.08]}
  - {name: second, image: APP, args: [-cpu=0.08, "-listen=:8081"]}`)
	// Each container stays within the limit on its own cgroup, and only the pod's
	// quota runs out.
	for _, container := range []string{"first", "second"} {
		ns.awaitFinding(t, container, "throttled", true)
		ns.awaitFinding(t, container, "shared-quota", true)
	}
}

const (
	tooWide = `
    image: APP
    env: [{name: GOMAXPROCS, value: "8"}]
    resources: {requests: {cpu: 10m}, limits: {cpu: 500m}}`
	tooWidePod = "containers:\n  - name: app" + tooWide

	guaranteedAndThrottled = `
containers:
  - name: app
    image: APP
    args: [-cpu=0.11]
    env: [{name: GOMAXPROCS, value: "1"}, {name: GOMEMLIMIT, value: 50MiB}]
    resources: {limits: {cpu: 100m, memory: 64Mi}}`
)

// A fixCase is a workload whose container app has a finding.
type fixCase struct {
	spec, code string
	barePod    bool
	qos        string
}

var fixCases = map[string]fixCase{
	"Deployment":           {spec: tooWidePod, code: "procs-above-quota", qos: "Burstable"},
	"GuaranteedPod":        {spec: guaranteedAndThrottled, code: "throttled", qos: "Guaranteed", barePod: true},
	"GuaranteedDeployment": {spec: guaranteedAndThrottled, code: "throttled", qos: "Guaranteed"},
	"NativeSidecar": {code: "procs-above-quota", qos: "Burstable", spec: `
containers: [{name: main, image: BUSYBOX}]
initContainers:
  - name: app
    restartPolicy: Always` + tooWide},
}

func (c fixCase) test(t *testing.T, ns namespace) {
	start, restart := ns.startDeployment, ns.replacePod
	if c.barePod {
		start, restart = ns.startPod, ns.restartContainer
	}
	start(t, "web", c.spec)
	fix := ns.awaitFinding(t, "app", c.code, true).Fix
	if !strings.HasPrefix(fix, "kubectl ") {
		t.Fatalf("the fix is no command: %q", fix)
	}
	t.Log(fix)
	shell(fix).run(t)

	pod := restart(t, "web")
	ns.awaitFinding(t, "app", c.code, false)
	if qos := ns.get("pod/"+pod, "{.status.qosClass}").run(t); qos != c.qos {
		t.Errorf("the QoS class is %s, want %s", qos, c.qos)
	}
	// A scan can miss throttling, so look at the cause too.
	if c.code == "throttled" {
		if limit := ns.get("pod/"+pod, "{.status.containerStatuses[0].resources.limits.cpu}").run(t); limit == "100m" || limit == "" {
			t.Errorf("the CPU limit in force is %q", limit)
		}
	} else if procs := ns.appState(t, pod).Procs; procs > 2 {
		t.Errorf("GOMAXPROCS is %d", procs)
	}
}

// The admission policy's values are fixed for a pod's life, so a resize leaves them stale.
func testRestartCuresAStaleValue(t *testing.T, ns namespace) {
	ns.startDeployment(t, "web", plainPod)
	resized := ns.awaitRollout(t, "web")
	ns.resize(t, resized, "{memory: 128Mi}")
	fix := ns.awaitFinding(t, "app", "memory-limit-too-high", true).Fix
	if !strings.Contains(fix, " rollout restart ") {
		t.Fatalf("the fix is no restart: %q", fix)
	}
	shell(fix).run(t)

	ns.kubectl("wait", "--for=delete", "pod/"+resized, timeoutFlag).run(t)
	// As the fix's note says, the new pod has the template's limit again.
	if err := checkFit(ns.appState(t, ns.awaitRollout(t, "web")), 1, 256); err != nil {
		t.Error(err)
	}
	ns.awaitFinding(t, "app", "memory-limit-too-high", false)
}

// replacePod deletes a Deployment's pod, and returns the next one.
func (ns namespace) replacePod(t *testing.T, deployment string) string {
	t.Helper()
	ns.kubectl("delete", "pod", ns.awaitRollout(t, deployment)).run(t)
	return ns.awaitRollout(t, deployment)
}

// restartContainer has the app in a pod exit, and returns the pod when it is back.
func (ns namespace) restartContainer(t *testing.T, pod string) string {
	t.Helper()
	ns.askApp(pod, "exit").eventuallyPrints(t, "")
	ns.get("pod/"+pod, "{.status.containerStatuses[0]['restartCount','ready']}").eventuallyPrints(t, "1 true")
	return pod
}

const restrictedPod = `
securityContext: {runAsNonRoot: true, runAsUser: 1234, runAsGroup: 1234, seccompProfile: {type: RuntimeDefault}}
containers:
  - name: app
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}` + tooWide

// There is no DaemonSet here.
func TestEphemeralContainerInARestrictedNamespace(t *testing.T) {
	requireCluster(t)
	onBothVersions(t, func(t *testing.T, ns namespace) {
		ns.startPod(t, "web", restrictedPod)
		if r := ns.doctor("pod/web", "--tool-image", toolImage).try(t); r.status == 0 {
			t.Errorf("with no consent: %v", r)
		}
		if added := ns.get("pod/web", "{.spec.ephemeralContainers}").run(t); added != "" {
			t.Fatalf("with no consent, it added %s", added)
		}
		r := ns.doctor("pod/web", "--tool-image", toolImage, "--yes", "--output=json").try(t)
		if found, err := findingIn(r, "app", "procs-above-quota"); found == nil {
			t.Errorf("no procs-above-quota (%v): %v", err, r)
		}
	}, "pod-security.kubernetes.io/enforce=restricted")
}

func testAKillIsRemembered(t *testing.T, ns namespace) {
	ns.startDeployment(t, "web", `
containers:
  - name: app
    image: APP
    env: [{name: GOMEMLIMIT, value: 28MiB}]
    resources: {requests: {cpu: 10m}, limits: {memory: 32Mi}}`)
	ns.askApp(ns.awaitRollout(t, "web"), "overfill").eventuallyPrints(t, "")
	shell(ns.awaitFinding(t, "app", "oom-killed", true).Fix).run(t)
	pod := ns.awaitRollout(t, "web")
	ns.awaitFinding(t, "app", "oom-killed", false)
	if limit := ns.get("pod/"+pod, "{.spec.containers[0].resources.limits.memory}").run(t); limit != "48Mi" || ns.appState(t, pod).MemoryLimit != 42*mebibyte {
		t.Errorf("the limit is %s, and the app has %+v", limit, ns.appState(t, pod))
	}
}
