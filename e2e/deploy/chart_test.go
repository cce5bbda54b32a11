package deploy_test

import (
	"maps"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

type cluster struct {
	version string
	apis    common.VersionSet
}

var withOperator = cluster{"v1.37.2", common.VersionSet{"monitoring.coreos.com/v1/PodMonitor", "monitoring.coreos.com/v1/PrometheusRule"}}

// tryRender returns the templates that give anything, by file name. The values are YAML.
func (c cluster) tryRender(t *testing.T, values string) (map[string]string, error) {
	chart, err := loader.LoadDir(deployDir + "chart")
	must(t, err)
	given, err := common.ReadValues([]byte(values))
	must(t, err)
	version, err := common.ParseKubeVersion(c.version)
	must(t, err)
	all, err := util.ToRenderValues(chart, given, common.ReleaseOptions{Name: "fitprocs", Namespace: "tools"}, &common.Capabilities{KubeVersion: *version, APIVersions: c.apis})
	if err != nil {
		return nil, err
	}
	rendered, err := engine.Render(chart, all)
	files := map[string]string{}
	for name, text := range rendered {
		if text = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")); text != "" {
			files[path.Base(name)] = text + "\n"
		}
	}
	return files, err
}

func (c cluster) render(t *testing.T, values string) map[string]string {
	t.Helper()
	files, err := c.tryRender(t, values)
	must(t, err)
	return files
}

// `make manifests` runs this to write them.
func TestPlainManifestsAreCurrent(t *testing.T) {
	const header = "# Generated from deploy/chart by `make manifests`.\n"
	rendered := withOperator.render(t, "namespace: {name: fitprocs, create: true}")
	want := map[string]string{"dashboard.json": read(t, "chart/files/dashboard.json")}
	for _, name := range []string{"daemonset.yaml", "policy.yaml", "podmonitor.yaml"} {
		want[name] = header + rendered[name]
	}
	for _, name := range []string{"alerts.yml", "library-alerts.yml"} {
		want[name] = header + read(t, "chart/files/"+name)
	}
	for name, text := range want {
		if os.Getenv("WRITE_MANIFESTS") != "" {
			must(t, os.WriteFile(deployDir+name, []byte(text), 0o644))
		} else if read(t, name) != text {
			t.Errorf("deploy/%s differs from the chart; edit deploy/chart, and run: make manifests", name)
		}
	}
}

func TestChartInstallsWhatTheClusterCanTake(t *testing.T) {
	for _, c := range []struct {
		cluster
		values, kinds, note string
	}{
		{withOperator, "", "ConfigMap DaemonSet MutatingAdmissionPolicy MutatingAdmissionPolicyBinding PodMonitor PrometheusRule", `"tools" pod-security`},
		{cluster{version: "v1.36.0-eks-1"}, "", "ConfigMap DaemonSet MutatingAdmissionPolicy MutatingAdmissionPolicyBinding", "PodMonitor was left out"},
		{cluster{version: "v1.35.4"}, "", "ConfigMap DaemonSet", "needs Kubernetes 1.36"},
		{withOperator, "{policy: {enabled: false}, rules: {enabled: false}}", "ConfigMap DaemonSet PodMonitor", "doctor"},
		{withOperator, "{policy: {enabled: false}, podMonitor: {enabled: false}, dashboard: {enabled: false}}", "DaemonSet PrometheusRule", "doctor"},
	} {
		files := c.render(t, c.values)
		if !strings.Contains(files["NOTES.txt"], c.note) {
			t.Errorf("%+v: the notes are:\n%s", c, files["NOTES.txt"])
		}
		delete(files, "NOTES.txt")
		var kinds []string
		for _, object := range decodeAll(t, strings.Join(slices.Collect(maps.Values(files)), "---\n")) {
			kind, meta := object.GetObjectKind().GroupVersionKind().Kind, object.(metav1.Object)
			kinds = append(kinds, kind)
			// Annotations can make an object a hook or have Helm keep it, and helm
			// uninstall would leave either behind.
			if len(meta.GetAnnotations()) > 0 || (meta.GetNamespace() == "tools") == strings.HasPrefix(kind, "Mutating") {
				t.Errorf("%s is in %q with %v", kind, meta.GetNamespace(), meta.GetAnnotations())
			}
		}
		if slices.Sort(kinds); strings.Join(kinds, " ") != c.kinds {
			t.Errorf("%+v: got %v", c, kinds)
		}
	}
}

func TestValuesReachTheDaemonSet(t *testing.T) {
	files := withOperator.render(t, `
image: {repository: localhost/fit, tag: 20240101, pullPolicy: Never}
imagePullSecrets: [{name: registry}]
interval: 2m
resources: {limits: {memory: 0.5Gi}}
tolerations: [{key: gpu, operator: Exists}]
nodeSelector: {pool: a}
priorityClassName: high
seLinuxOptions: {type: spc_t}
policy: {nodeCPUs: 48}`)
	pod := findIn[*appsv1.DaemonSet](t, files["daemonset.yaml"]).Spec.Template.Spec
	c := pod.Containers[0]
	if c.Image != "localhost/fit:20240101" || c.ImagePullPolicy != corev1.PullNever || pod.ImagePullSecrets[0].Name != "registry" ||
		!slices.Contains(c.Args, "--interval=2m") || c.Resources.Limits.Memory().String() != "512Mi" || c.Env[0].Value != "483183820" ||
		pod.Tolerations[0].Key != "gpu" || pod.NodeSelector["pool"] != "a" || pod.PriorityClassName != "high" || c.SecurityContext.SELinuxOptions.Type != "spc_t" {
		t.Errorf("got:\n%s", files["daemonset.yaml"])
	}
	if !strings.Contains(files["policy.yaml"], "procs <= 48,") {
		t.Error("the policy lacks nodeCPUs")
	}
	unlimited := withOperator.render(t, "{resources: null, tolerations: []}")["daemonset.yaml"]
	if pod := findIn[*appsv1.DaemonSet](t, unlimited).Spec.Template.Spec; pod.Containers[0].Env != nil || pod.Tolerations != nil {
		t.Errorf("got:\n%s", unlimited)
	}
}

func TestBadValuesAreNamed(t *testing.T) {
	for values, want := range map[string]string{
		"interval: 30":                        "interval",
		"intervall: 30s":                      "intervall",
		"image: {tag: 1.10}":                  "tag",
		"policy: {enabled: 'no'}":             "enabled",
		"policy: {nodeCPUs: 0}":               "nodeCPUs",
		"resources: {limits: {memory: 128m}}": "resources.limits.memory",
	} {
		if _, err := withOperator.tryRender(t, values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", values, err)
		}
	}
}

func TestKubePrometheusStackFindsItsObjects(t *testing.T) {
	for values, release := range map[string]string{"": "kube-prometheus-stack", "prometheusRelease: mon": "mon", "{podMonitor: {labels: {release: a}}, rules: {labels: {release: a}}}": "a"} {
		files := withOperator.render(t, values)
		monitor, rules := findIn[*monitoringv1.PodMonitor](t, files["podmonitor.yaml"]), findIn[*monitoringv1.PrometheusRule](t, files["rules.yaml"])
		if monitor.Labels["release"] != release || rules.Labels["release"] != release {
			t.Errorf("%q: the labels are %v and %v", values, monitor.Labels, rules.Labels)
		}
	}
	dashboard := findIn[*corev1.ConfigMap](t, withOperator.render(t, "")["dashboard.yaml"])
	if dashboard.Labels["grafana_dashboard"] != "1" || dashboard.Data["fitprocs.json"] != read(t, "dashboard.json") {
		t.Errorf("the dashboard differs, or has the wrong labels: %v", dashboard.Labels)
	}
}

func TestPrometheusRuleHoldsTheTestedRules(t *testing.T) {
	var want monitoringv1.PrometheusRuleSpec
	for _, name := range []string{"alerts.yml", "library-alerts.yml"} {
		var file monitoringv1.PrometheusRuleSpec
		must(t, yaml.UnmarshalStrict([]byte(read(t, name)), &file))
		want.Groups = append(want.Groups, file.Groups...)
	}
	if got := findIn[*monitoringv1.PrometheusRule](t, withOperator.render(t, "")["rules.yaml"]).Spec; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
