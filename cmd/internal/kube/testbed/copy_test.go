package testbed

import (
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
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
  annotations: {kubectl.kubernetes.io/default-container: app}
spec:
  priorityClassName: critical
  subdomain: web
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
  volumes:
    - {name: config, configMap: {name: web}}
    - {name: cache, hostPath: {path: /var/cache}}
    - {name: certificates, hostPath: {path: /etc/ssl}}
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
        - {name: claimed, mountPath: /d}`

func TestACopyCannotDisturbTheOriginal(t *testing.T) {
	original := template(t, production)
	c, err := NewCopy(original, "")
	if err != nil || c.Container != "app" || c.CPUs != 2 || c.Memory != 1<<30 || !reflect.DeepEqual(c.Emptied, []string{"cache", "claimed"}) {
		t.Fatalf("%+v, %v", c, err)
	}
	got := c.podFor(testbed.Launch{Limits: testbed.Limits{CPUs: 0.5, Memory: 512 << 20}, Env: []string{"GOMAXPROCS=1", "NOTE=$(WORKERS)"}, StopTimeout: 1500 * time.Millisecond}, "node-1")
	want := template(t, `
metadata:
  labels: {fitprocs-injection: disabled}
  annotations: {kubectl.kubernetes.io/default-container: app}
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 2
  affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [node-1]}]}]}}}
  volumes:
    - {name: config, configMap: {name: web}}
    - {name: cache, emptyDir: {}}
    - {name: certificates, hostPath: {path: /etc/ssl}}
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
