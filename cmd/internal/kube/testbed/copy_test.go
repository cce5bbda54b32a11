package testbed

import (
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

func template(t *testing.T, text string) *corev1.PodTemplateSpec {
	t.Helper()
	var parsed corev1.PodTemplateSpec
	if err := yaml.UnmarshalStrict([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	return &parsed
}

const production = `
metadata:
  labels: {app: web, fitprocs-injection: disabled}
  annotations: {kubectl.kubernetes.io/default-container: app, cni.projectcalico.org/podIP: 10.1.2.3/32, prometheus.io/scrape: "true"}
spec:
  tolerations: [{key: dedicated, operator: Exists}]
  priorityClassName: critical
  subdomain: web
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
  volumes:
    - {name: config, configMap: {name: web}}
    - {name: cache, hostPath: {path: /var/cache}}
    - {name: certificates, hostPath: {path: /etc/ssl}}
    - {name: secrets, csi: {driver: store, readOnly: true}}
  containers:
    - {name: proxy, ports: [{containerPort: 80, hostPort: 80}]}
    - name: app
      livenessProbe: {exec: {command: [check]}}
      env:
        - {name: GOMAXPROCS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: WORKERS, value: $(GOMAXPROCS)}
      resources: {requests: {cpu: "2", memory: 100Mi}, limits: {cpu: "2", memory: 1Gi}}
      volumeMounts:
        - {name: config, mountPath: /a}
        - {name: cache, mountPath: /b}
        - {name: certificates, mountPath: /c, readOnly: true}
        - {name: secrets, mountPath: /e}
        - {name: claimed, mountPath: /d}`

func TestACopyCannotDisturbTheOriginal(t *testing.T) {
	original := template(t, production)
	c, err := NewCopy(original, "")
	if err != nil || c.Container != "app" || c.CPUs != 2 || c.Memory != 1<<30 || !reflect.DeepEqual(c.Emptied, []string{"cache", "claimed"}) || len(c.Dropped) != 2 {
		t.Fatalf("%+v, %v", c, err)
	}
	got := c.podFor(testbed.Launch{Limits: testbed.Limits{CPUs: 0.5, Memory: 512 << 20}, Procs: 1, Env: []string{"GOMAXPROCS=1", "NOTE=$(WORKERS)"}, StopTimeout: 1500 * time.Millisecond}, "node-1")
	want := template(t, `
metadata:
  labels: {fitprocs-injection: disabled}
  annotations: {kubectl.kubernetes.io/default-container: app, consul.hashicorp.com/connect-inject: "false"}
spec:
  restartPolicy: Never
  tolerations: [{key: dedicated, operator: Exists}]
  terminationGracePeriodSeconds: 2
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [node-1]}]}]}}}
  volumes:
    - {name: config, configMap: {name: web}}
    - {name: cache, emptyDir: {}}
    - {name: certificates, hostPath: {path: /etc/ssl}}
    - {name: secrets, csi: {driver: store, readOnly: true}}
    - {name: claimed, emptyDir: {}}
  containers:
    - {name: proxy, ports: [{containerPort: 80}]}
    - name: app
      env: [{name: GOMAXPROCS, value: "1"}, {name: WORKERS, value: $(GOMAXPROCS)}, {name: NOTE, value: $$(WORKERS)}]
      resources: {requests: {cpu: 500m, memory: 100Mi}, limits: {cpu: 500m, memory: 512Mi}}
      volumeMounts:
        - {name: config, mountPath: /a}
        - {name: cache, mountPath: /b}
        - {name: certificates, mountPath: /c, readOnly: true}
        - {name: secrets, mountPath: /e}
        - {name: claimed, mountPath: /d}`)
	if !equality.Semantic.DeepEqual(got, want) {
		text, _ := yaml.Marshal(got)
		t.Errorf("the copy is:\n%s", text)
	}
	if !reflect.DeepEqual(original, template(t, production)) {
		t.Error("the original has changed")
	}
}

func TestWhatCannotBeCopied(t *testing.T) {
	for want, spec := range map[string]string{
		"share the node's network": "{hostNetwork: true, containers: [{name: app}]}",
		"one of a, b":              "{containers: [{name: a}, {name: b}]}",
	} {
		if _, err := NewCopy(template(t, "spec: "+spec), "app"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACopyThatWouldJoinProductionIsRefused(t *testing.T) {
	original := template(t, `{metadata: {annotations: {dapr.io/enabled: "true", dapr.io/app-id: web}}, spec: {containers: [{name: app}]}}`)
	if _, err := NewCopy(original, ""); err == nil || !strings.Contains(err.Error(), "--keep-annotation dapr.io/") {
		t.Errorf("got %v", err)
	}
	if c, err := NewCopy(original, "", "dapr.io/"); err != nil || c.template.Annotations["dapr.io/app-id"] != "web" {
		t.Errorf("when the user vouches for it: %+v, %v", c, err)
	}
}

func TestACopyHasNoValueThatWasChosenForTheOriginal(t *testing.T) {
	for env, want := range map[string]string{
		`{name: GOMAXPROCS, value: "2"}, {name: GOMEMLIMIT, value: "9"}, {name: FITPROCS_EXEC, value: "GOMAXPROCS=2,GOMEMLIMIT=9"}`: "",
		`{name: GOMAXPROCS, value: "2"}, {name: GOMEMLIMIT, value: "7"}, {name: FITPROCS_EXEC, value: "GOMEMLIMIT=9"}`:              "GOMEMLIMIT",
	} {
		var got string
		for _, v := range must(NewCopy(template(t, "spec: {containers: [{name: app, env: ["+env+"]}]}"), "")).podFor(testbed.Launch{}, "").Spec.Containers[0].Env {
			got += v.Name
		}
		if got != want {
			t.Errorf("of %s, it has %q", env, got)
		}
	}
}

func TestLowestPriority(t *testing.T) {
	class := func(name string, value int32, isDefault bool) schedulingv1.PriorityClass {
		return schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value, GlobalDefault: isDefault}
	}
	for want, classes := range map[string][]schedulingv1.PriorityClass{
		"":      {class("critical", 1000, false)},
		"spare": {class("critical", 1000, false), class("spare", -1, false)},
		"batch": {class("usual", 100, true), class("batch", 10, false)},
	} {
		if got := lowestOf(classes); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
