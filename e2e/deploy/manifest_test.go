// Package deploy_test checks the files under deploy/.
package deploy_test

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

const deployDir = "../../deploy/"

func TestMain(m *testing.M) { testenv.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(deployDir + name)
	must(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// decode is as strict as the API server: an unknown, repeated or miscased field
// is an error.
func decode(t *testing.T, document string) (runtime.Object, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, admissionv1.AddToScheme, monitoringv1.AddToScheme)
	must(t, builder.AddToScheme(scheme))
	object, _, err := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer().Decode([]byte(document), nil, nil)
	return object, err
}

func decodeAll(t *testing.T, documents string) (objects []runtime.Object) {
	t.Helper()
	for document := range strings.SplitSeq(documents, "\n---\n") {
		object, err := decode(t, document)
		must(t, err)
		objects = append(objects, object)
	}
	return objects
}

// findIn decodes every document, and returns the one of type T.
func findIn[T runtime.Object](t *testing.T, documents string) (found T) {
	t.Helper()
	matches := 0
	for _, object := range decodeAll(t, documents) {
		if match, ok := object.(T); ok {
			found, matches = match, matches+1
		}
	}
	if matches != 1 {
		t.Fatalf("there are %d of %T in:\n%s", matches, found, documents)
	}
	return found
}

// find is findIn for a file.
func find[T runtime.Object](t *testing.T, name string) T {
	t.Helper()
	return findIn[T](t, read(t, name))
}

func TestDecodingIsStrict(t *testing.T) {
	if _, err := decode(t, strings.Replace(read(t, "podmonitor.yaml"), "honorLabels", "honorlabels", 1)); !runtime.IsStrictDecodingError(err) {
		t.Errorf("a miscased field gave %v", err)
	}
}

func TestManifestsAgree(t *testing.T) {
	set, monitor := find[*appsv1.DaemonSet](t, "daemonset.yaml"), find[*monitoringv1.PodMonitor](t, "podmonitor.yaml")
	if name := find[*corev1.Namespace](t, "daemonset.yaml").Name; set.Namespace != name || monitor.Namespace != name {
		t.Error("the namespaces differ")
	}
	for _, selector := range []map[string]string{set.Spec.Selector.MatchLabels, monitor.Spec.Selector.MatchLabels} {
		for key, value := range selector {
			if set.Spec.Template.Labels[key] != value {
				t.Errorf("the pods lack the label %s=%s", key, value)
			}
		}
	}
	c := set.Spec.Template.Spec.Containers[0]
	port := c.Ports[0]
	if !slices.Contains(c.Args, "--listen=:"+strconv.Itoa(int(port.ContainerPort))) || *monitor.Spec.PodMetricsEndpoints[0].Port != port.Name ||
		c.LivenessProbe.HTTPGet.Port.StrVal != port.Name || c.ReadinessProbe.HTTPGet.Port.StrVal != port.Name {
		t.Error("the ports differ")
	}
}

func TestPrivilegesStayFew(t *testing.T) {
	pod := find[*appsv1.DaemonSet](t, "daemonset.yaml").Spec.Template.Spec
	c := pod.Containers[0]
	s := c.SecurityContext
	if pod.HostNetwork || pod.HostIPC || *pod.AutomountServiceAccountToken || s.Privileged != nil || *s.AllowPrivilegeEscalation ||
		!*s.ReadOnlyRootFilesystem || !slices.Equal(s.Capabilities.Drop, []corev1.Capability{"ALL"}) {
		t.Errorf("got %+v", pod)
	}
	for _, mount := range c.VolumeMounts {
		if !mount.ReadOnly {
			t.Errorf("%s is writable", mount.MountPath)
		}
	}
}

func TestReportsStayOnLoopback(t *testing.T) {
	c := find[*appsv1.DaemonSet](t, "daemonset.yaml").Spec.Template.Spec.Containers[0]
	if !slices.Contains(c.Args, "--report-listen=127.0.0.1:9754") || len(c.Ports) != 1 {
		t.Errorf("the arguments are %v, and the ports %v", c.Args, c.Ports)
	}
}

func TestTheHostsCgroupsAreMounted(t *testing.T) {
	const dir = "/sys/fs/cgroup"
	pod := find[*appsv1.DaemonSet](t, "daemonset.yaml").Spec.Template.Spec
	for _, volume := range pod.Volumes {
		for _, mount := range pod.Containers[0].VolumeMounts {
			if mount.Name == volume.Name && volume.HostPath.Path == dir && mount.MountPath == dir && *mount.RecursiveReadOnly == corev1.RecursiveReadOnlyIfPossible {
				return
			}
		}
	}
	t.Errorf("got %+v", pod)
}

func TestAlertRules(t *testing.T) {
	run(t, exec.Command(testenv.Tool(t, "promtool"), "test", "rules", deployDir+"alerts_test.yml"))
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}
