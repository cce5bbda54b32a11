package testbed

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	batchfake "k8s.io/client-go/kubernetes/typed/batch/v1/fake"
	corefake "k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/fitprocs/fitprocs/cmd/internal/kube"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/agent"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// fakeCluster plays the Job controller and the kubelet: each Job gets a pod, whose
// containers are in the given state.
type fakeCluster struct {
	clienttesting.Fake
	tracker clienttesting.ObjectTracker
	jobs    []*batchv1.Job
	// schedule, if it is set, may change a new pod.
	schedule func(*corev1.Pod)
}

var podsResource = corev1.SchemeGroupVersion.WithResource("pods")

func newFakeCluster(state corev1.ContainerState) *fakeCluster {
	f := &fakeCluster{tracker: clienttesting.NewObjectTracker(scheme.Scheme, scheme.Codecs.UniversalDecoder())}
	f.AddReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, &corev1.Pod{}, nil }) // a dry run
	f.AddReactor("create", "jobs", func(a clienttesting.Action) (bool, runtime.Object, error) {
		job := a.(clienttesting.CreateAction).GetObject().(*batchv1.Job)
		f.jobs = append(f.jobs, job)
		pod := &corev1.Pod{ObjectMeta: job.Spec.Template.ObjectMeta, Spec: job.Spec.Template.Spec, Status: corev1.PodStatus{PodIP: "127.0.0.1"}}
		pod.Name, pod.Namespace, pod.Spec.NodeName = job.Name, "shop", "node-of-"+strings.Split(job.Name, "-")[1]
		for _, c := range pod.Spec.Containers {
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: c.Name, ImageID: "sha256:1", State: state})
		}
		if f.schedule != nil {
			f.schedule(pod)
		}
		return true, job, f.tracker.Add(pod)
	})
	f.AddReactor("patch", "pods", func(a clienttesting.Action) (bool, runtime.Object, error) {
		_, patched, err := clienttesting.ObjectReaction(f.tracker)(a)
		if err != nil {
			return true, nil, err
		}
		pod := patched.(*corev1.Pod)
		pod.Status.EphemeralContainerStatuses = []corev1.ContainerStatus{{Name: pod.Spec.EphemeralContainers[0].Name, State: state}}
		return true, pod, f.tracker.Update(podsResource, pod, "shop")
	})
	f.AddReactor("delete", "jobs", func(a clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, f.tracker.Delete(podsResource, "shop", a.(clienttesting.DeleteAction).GetName())
	})
	f.AddReactor("*", "*", clienttesting.ObjectReaction(f.tracker))
	return f
}

var oneCPU = sweep.Spec{Plan: results.Plan{CPUs: 1, Candidates: make([]results.Candidate, 2), Loads: make([]results.LoadSpec, 1), Rounds: 1}}

func (f *fakeCluster) config(t *testing.T, dial func(string) agent.Client) Config {
	c, err := NewCopy(template(t, production), "")
	if err != nil {
		t.Fatal(err)
	}
	return Config{
		Cluster: &kube.Cluster{Core: &corefake.FakeCoreV1{Fake: &f.Fake}, Batch: &batchfake.FakeBatchV1{Fake: &f.Fake}}, Namespace: "shop",
		Copy: c, ToolImage: "tool", User: &kube.User{UID: 1, GID: 1}, GeneratorCPUs: 2, dial: dial,
	}
}

func (f *fakeCluster) checkNothingIsLeft(t *testing.T) {
	t.Helper()
	if pods, err := (&corefake.FakeCoreV1{Fake: &f.Fake}).Pods("shop").List(t.Context(), metav1.ListOptions{}); err != nil || len(pods.Items) > 0 {
		t.Errorf("left: %v, %v", pods, err)
	}
	for _, job := range f.jobs {
		if s := job.Spec; *s.ActiveDeadlineSeconds <= 0 || *s.TTLSecondsAfterFinished > 60 || *s.BackoffLimit != 0 || s.Template.Labels["app"] != "" {
			t.Errorf("job/%s could outlive a killed client, or be selected: %+v", job.Name, s)
		}
	}
}

// serveAgent runs a real agent.
func serveAgent(t *testing.T) func(string) agent.Client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = agent.Serve(t.Context(), listener, time.Hour) }()
	return func(string) agent.Client {
		return func(_ context.Context, path string, body []byte) ([]byte, error) {
			response, err := http.Post("http://"+listener.Addr().String()+path, "", bytes.NewReader(body))
			if err != nil {
				return nil, err
			}
			defer response.Body.Close()
			return io.ReadAll(response.Body)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestALoadReachesACopyAndNothingIsLeft(t *testing.T) {
	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" {
			w.WriteHeader(http.StatusForbidden)
		}
		served.Add(1)
	}))
	defer server.Close()
	f := newFakeCluster(corev1.ContainerState{Running: &corev1.ContainerStateRunning{}})
	dial := serveAgent(t)
	bed := must(f.config(t, dial).Open(t.Context(), oneCPU, io.Discard))
	program := must(bed.Start(t.Context(), testbed.Launch{Limits: testbed.Limits{CPUs: 0.5}, Output: func([]byte) {}}))

	hostless := must(url.Parse(strings.Replace(server.URL, "127.0.0.1", "me:secret@", 1)))
	target := load.Target{URL: program.Endpoint(hostless), Method: http.MethodGet, Timeout: time.Minute}
	if err := program.AwaitReady(t.Context(), target, time.Minute); err != nil {
		t.Fatal(err)
	}
	driver := must(program.Generate(t.Context(), load.Job{Targets: []load.Target{target}, Spec: results.LoadSpec{Kind: results.Open, Rate: 100, Connections: 2}}))
	must(driver.Apply(t.Context(), 50*time.Millisecond))
	driver.Reset()
	must(driver.Apply(t.Context(), 100*time.Millisecond))
	must(driver.Apply(t.Context(), 100*time.Millisecond))
	var run results.Run
	driver.Report(&run)
	driver.Close()
	if *run.Requests != 20 || *run.Errors != 0 || served.Load() != 26 || program.ProgramID() != "sha256:1" {
		t.Errorf("%d requests of %d served, %d errors", *run.Requests, served.Load(), *run.Errors)
	}
	if err := errors.Join(program.Stop(), bed.Close()); err != nil {
		t.Fatal(err)
	}
	f.checkNothingIsLeft(t)

	generator, second := f.jobs[1].Spec.Template.Spec.Affinity.NodeAffinity, f.jobs[2].Spec.Template.Spec.Affinity.NodeAffinity
	avoids := generator.PreferredDuringSchedulingIgnoredDuringExecution[0].Preference.MatchFields[0]
	needs := second.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0]
	if m := bed.Describe().Machine; m.Node != "node-of-copy" || m.GeneratorNode != "node-of-load" || avoids.Operator != "NotIn" || avoids.Values[0] != m.Node || needs.Values[0] != m.Node {
		t.Errorf("%+v, with the load placed by %v and the copy by %v", m, avoids, needs)
	}
}

func TestACopyThatCannotRunIsExplainedAndRemoved(t *testing.T) {
	unreachable := func(string) agent.Client {
		return func(context.Context, string, []byte) ([]byte, error) { return nil, errors.New("connection refused") }
	}
	for want, state := range map[string]corev1.ContainerState{
		"ImagePullBackOff: no such image":          {Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "no such image"}},
		"as soon as it had started (exit status 2": {Terminated: &corev1.ContainerStateTerminated{ExitCode: 2}},
	} {
		f := newFakeCluster(state)
		if _, err := f.config(t, unreachable).Open(t.Context(), oneCPU, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		f.checkNothingIsLeft(t)
	}
}

var running = corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}

func unschedulable(pod *corev1.Pod) {
	pod.Status = corev1.PodStatus{Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "0/3 nodes are available."},
	}}
}

func TestASweepOutlastsAnAPIErrorAndItsNode(t *testing.T) {
	f := newFakeCluster(running)
	failed := map[string]bool{}
	f.PrependReactor("*", "*", func(a clienttesting.Action) (bool, runtime.Object, error) {
		call := a.GetVerb() + a.GetResource().Resource
		isFirst := !failed[call] && a.GetSubresource() != "log"
		failed[call] = failed[call] || isFirst
		return isFirst, nil, apierrors.NewInternalError(errors.New("etcdserver: leader changed"))
	})
	f.schedule = func(pod *corev1.Pod) {
		switch {
		case len(f.jobs) <= 2:
		case pod.Spec.Affinity.NodeAffinity != nil:
			unschedulable(pod)
		default:
			pod.Spec.NodeName = "new-node"
		}
	}
	config, spec := f.config(t, serveAgent(t)), oneCPU
	config.PriorityClass, config.BypassMesh, spec.Targets = "spare", true, []load.Target{{URL: must(url.Parse("http://:8080/"))}}
	var notes strings.Builder
	bed := must(config.Open(t.Context(), spec, &notes))
	program := must(bed.Start(t.Context(), testbed.Launch{Limits: testbed.Limits{CPUs: 1}, Output: func([]byte) {}}))
	if err := errors.Join(program.Stop(), bed.Close()); err != nil || !strings.Contains(notes.String(), "0/3 nodes are available.; trying another node") {
		t.Errorf("%v, after: %s", err, &notes)
	}
	f.checkNothingIsLeft(t)
	generator, copied := f.jobs[1].Spec.Template, f.jobs[3].Spec.Template
	if len(generator.Spec.Tolerations) != 1 || generator.Spec.PriorityClassName != "spare" || copied.Spec.PriorityClassName != "spare" ||
		copied.Annotations["traffic.sidecar.istio.io/excludeInboundPorts"] != "8080" || generator.Labels["sidecar.istio.io/inject"] != "false" {
		t.Errorf("the load generator is %+v, and the copy %+v", generator, copied)
	}
}

// A cancellingWriter ends a context at its first write.
type cancellingWriter struct{ cancel context.CancelCauseFunc }

func (w cancellingWriter) Write(p []byte) (int, error) {
	w.cancel(errors.New(string(p)))
	return len(p), nil
}

func TestTheSchedulersReasonIsReportedAtOnce(t *testing.T) {
	f := newFakeCluster(running)
	f.schedule = unschedulable
	ctx, cancel := context.WithCancelCause(t.Context())
	if _, err := f.config(t, nil).Open(ctx, oneCPU, cancellingWriter{cancel}); err == nil || !strings.Contains(err.Error(), "0/3 nodes are available. Waiting") {
		t.Errorf("got %v", err)
	}
	f.checkNothingIsLeft(t)
}

func TestAChangedMemoryLimitIsNoticed(t *testing.T) {
	f := newFakeCluster(running)
	f.schedule = func(pod *corev1.Pod) {
		pod.Spec = *pod.Spec.DeepCopy()
		pod.Spec.Containers[1].Resources.Limits[corev1.ResourceMemory] = resource.MustParse("2Gi")
	}
	if _, err := f.config(t, nil).Open(t.Context(), oneCPU, io.Discard); err == nil || !strings.Contains(err.Error(), "memory limit of 2Gi in place of 1Gi") {
		t.Errorf("got %v", err)
	}
}

func TestAHungPingDoesNotEndTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pings atomic.Int64
		stop := renewLease(func(ctx context.Context, _ string, _ []byte) ([]byte, error) {
			pings.Add(1)
			<-ctx.Done()
			return nil, ctx.Err()
		})
		time.Sleep(agent.Lease - time.Second)
		stop()
		if pings.Load() < 3 {
			t.Errorf("%d pings within a lease", pings.Load())
		}
	})
}
