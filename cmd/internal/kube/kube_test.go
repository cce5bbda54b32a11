package kube

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	appsfake "k8s.io/client-go/kubernetes/typed/apps/v1/fake"
	batchfake "k8s.io/client-go/kubernetes/typed/batch/v1/fake"
	corefake "k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"
)

func fakeCluster(t *testing.T, objects ...runtime.Object) *Cluster {
	tracker := clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder())
	for _, object := range objects {
		if err := tracker.Add(object); err != nil {
			t.Fatal(err)
		}
	}
	fake := &clienttesting.Fake{}
	fake.AddReactor("*", "*", clienttesting.ObjectReaction(tracker))
	return &Cluster{Core: &corefake.FakeCoreV1{Fake: fake}, Apps: &appsfake.FakeAppsV1{Fake: fake}, Batch: &batchfake.FakeBatchV1{Fake: fake}}
}

func meta(name string, controller ...string) metav1.ObjectMeta {
	m := metav1.ObjectMeta{Namespace: "shop", Name: name}
	if len(controller) > 0 {
		m.OwnerReferences = []metav1.OwnerReference{{APIVersion: controller[0], Kind: controller[1], Name: controller[2], Controller: new(true)}}
	}
	return m
}

func TestOwner(t *testing.T) {
	cluster := fakeCluster(t,
		&appsv1.Deployment{ObjectMeta: meta("web", "example.com/v1", "Shop", "main")},
		&appsv1.ReplicaSet{ObjectMeta: meta("web-1", "apps/v1", "Deployment", "web")},
		&appsv1.Deployment{ObjectMeta: meta("paused"), Spec: appsv1.DeploymentSpec{Paused: true}},
		&appsv1.ReplicaSet{ObjectMeta: meta("alone")},
		&appsv1.ReplicaSet{ObjectMeta: meta("canary-1", "argoproj.io/v1alpha1", "Rollout", "canary")},
		&appsv1.ReplicaSet{ObjectMeta: meta("gone-1", "apps/v1", "Deployment", "gone")},
		&appsv1.StatefulSet{ObjectMeta: meta("db"), Spec: appsv1.StatefulSetSpec{UpdateStrategy: appsv1.StatefulSetUpdateStrategy{
			RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(2))},
		}}},
		&appsv1.DaemonSet{ObjectMeta: meta("logs"), Spec: appsv1.DaemonSetSpec{UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: "OnDelete"}}},
		&batchv1.CronJob{ObjectMeta: meta("nightly")},
		&batchv1.Job{ObjectMeta: meta("nightly-1", "batch/v1", "CronJob", "nightly")},
		&batchv1.Job{ObjectMeta: meta("once")},
	)
	for _, c := range []struct {
		kind            schema.GroupKind
		name, want      string
		rollout         Rollout
		template, fails bool
	}{
		{KindReplicaSet, "web-1", "deployment/web", AtOnce, true, false},
		{KindDeployment, "paused", "deployment/paused", OnResume, true, false},
		{KindReplicaSet, "alone", "replicaset/alone", OnDelete, true, false},
		{KindReplicaSet, "canary-1", "rollout/canary", Never, false, false},
		{KindReplicaSet, "gone-1", "deployment/gone", Never, false, true},
		{KindStatefulSet, "db", "statefulset/db", Partitioned, true, false},
		{schema.GroupKind{Group: "apps.kruise.io", Kind: "StatefulSet"}, "db", "statefulset/db", Never, false, false},
		{KindDaemonSet, "logs", "daemonset/logs", OnDelete, true, false},
		{KindJob, "nightly-1", "cronjob/nightly", NextRun, true, false},
		{KindJob, "once", "job/once", Never, true, false},
	} {
		w, err := cluster.Owner(t.Context(), Ref{c.kind, "shop", c.name})
		if w.String() != c.want || w.Rollout != c.rollout || (w.Template != nil) != c.template || (err != nil) != c.fails {
			t.Errorf("%s %s: got %s with rollout %d and template %v, %v", c.kind, c.name, w, w.Rollout, w.Template, err)
		}
	}
}

func TestParseRef(t *testing.T) {
	for text, want := range map[string]string{
		"deploy/web": "deployment/web", "Deployment/web": "deployment/web", "deployments.apps/web": "deployment/web",
		"deployments.v1.apps/web": "deployment/web", "sts/db": "statefulset/db", "cj/a.b": "cronjob/a.b", "web-0": "pod/web-0",
		"": "", "deploy/": "", "svc/web": "", "deploy/a/b": "", "statefulsets.apps.kruise.io/db": "",
	} {
		if ref, err := ParseRef("shop", text); (err != nil) != (want == "") || err == nil && ref.String() != want {
			t.Errorf("%q: got %s, %v", text, ref, err)
		}
	}
}

func parsePod(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: meta("web")}
	if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

func TestEachPodKeepsTheContainersThatShouldRun(t *testing.T) {
	pod := parsePod(t, `
spec:
  restartPolicy: OnFailure
  initContainers: [{name: setup}, {name: proxy, restartPolicy: Always}]
  containers: [{name: app}, {name: done}, {name: crashing}]
status:
  initContainerStatuses:
  - {name: setup, containerID: "containerd://1", state: {terminated: {exitCode: 0}}}
  - {name: proxy, containerID: "containerd://2", state: {running: {}}}
  containerStatuses:
  - {name: app, containerID: "cri-o://3", state: {running: {}}}
  - {name: done, containerID: "containerd://4", state: {terminated: {exitCode: 0}}}
  - {name: crashing, containerID: "containerd://5", state: {waiting: {reason: CrashLoopBackOff}}}`)
	leaving := pod.DeepCopy()
	leaving.Name, leaving.DeletionTimestamp = "old", new(metav1.Now())
	var got []Run
	err := fakeCluster(t, pod, leaving).EachPod(t.Context(), "", "", func(p *Pod) { got = append(got, p.Runs...) })
	if want := []Run{{Container: "proxy", ID: "2"}, {Container: "app", ID: "3"}, {Container: "crashing"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestSecurityBeside(t *testing.T) {
	const always = `readOnlyRootFilesystem: true, seccompProfile: {type: RuntimeDefault}`
	const restricted = always + `, runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}`
	for name, c := range map[string]struct {
		pod  string
		user *User
		want string
	}{
		"the container's user before the pod's": {
			pod:  `spec: {securityContext: {runAsUser: 1, runAsGroup: 2}, containers: [{name: app, securityContext: {runAsUser: 3}}]}`,
			want: `runAsUser: 3, runAsGroup: 2, ` + restricted,
		},
		"the image's user": {
			pod:  `{spec: {containers: [{name: app}]}, status: {containerStatuses: [{name: app, user: {linux: {uid: 7, gid: 8}}}]}}`,
			want: `runAsUser: 7, runAsGroup: 8, ` + restricted,
		},
		"a given user": {pod: `spec: {containers: [{name: app}]}`, user: &User{5, 6}, want: `runAsUser: 5, runAsGroup: 6, ` + restricted},
		"root, with no more than the target has": {
			pod:  `spec: {containers: [{name: app, securityContext: {runAsUser: 0, capabilities: {drop: [NET_RAW]}}}]}`,
			want: `runAsUser: 0, runAsNonRoot: false, capabilities: {drop: [NET_RAW]}, ` + always,
		},
	} {
		var want corev1.SecurityContext
		if err := yaml.UnmarshalStrict([]byte("{"+c.want+"}"), &want); err != nil {
			t.Fatal(err)
		}
		if got, err := securityContextFor(parsePod(t, c.pod), "app", c.user); err != nil || !reflect.DeepEqual(got, &want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	if _, err := securityContextFor(parsePod(t, `spec: {containers: [{name: app}]}`), "app", nil); err == nil || !strings.Contains(err.Error(), "--run-as") {
		t.Errorf("an unknown user: %v", err)
	}
}
