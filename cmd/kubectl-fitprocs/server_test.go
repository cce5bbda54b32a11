package main

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/internal/limits"
)

var scanBegan = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)

// apiServer is a fake cluster, with TLS, paged lists and port-forwards.
type apiServer struct {
	kubeconfig string
	pods       []*corev1.Pod
	workloads  map[string]runtime.Object // by their paths
	nodes      map[string]*node          // by the names of their agents
	spdyOnly   bool
	toolState  corev1.ContainerState // of every ephemeral container
	toolLog    string

	mu               sync.Mutex
	asked            []string // agents
	pages            int
	open, mostAtOnce int // port-forwards that wait for an answer
	tools            []corev1.EphemeralContainer
}

type node struct {
	report       doctor.Report
	answer       http.HandlerFunc // in place of the report
	forwardError string           // from the runtime, in place of any answer
}

func newAPIServer(t testing.TB) *apiServer {
	s := &apiServer{workloads: map[string]runtime.Object{}, nodes: map[string]*node{}}
	mux := http.NewServeMux()
	const pods = "/api/v1/namespaces/{namespace}/pods"
	mux.HandleFunc("GET /api/v1/pods", s.listPods)
	mux.HandleFunc("GET "+pods, s.listPods)
	mux.HandleFunc("GET "+pods+"/{name}", s.getPod)
	mux.HandleFunc("PATCH "+pods+"/{name}/ephemeralcontainers", s.addTool)
	mux.HandleFunc("GET "+pods+"/{name}/log", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, s.toolLog) })
	mux.HandleFunc(pods+"/{name}/portforward", s.forward)
	mux.HandleFunc("GET /apis/", func(w http.ResponseWriter, r *http.Request) { reply(w, r, s.workloads[r.URL.Path]) })
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)
	s.kubeconfig = filepath.Join(t.TempDir(), "config")
	config := fmt.Sprintf(`{current-context: test, contexts: [{name: test, context: {cluster: test, namespace: shop}}],
clusters: [{name: test, cluster: {server: %q, insecure-skip-tls-verify: true}}], users: [{name: "", user: {token: test}}]}`, server.URL)
	if err := os.WriteFile(s.kubeconfig, []byte("---\n"+config), 0o600); err != nil {
		t.Fatal(err)
	}
	return s
}

// reply uses the first media type that the client accepts.
func reply(w http.ResponseWriter, r *http.Request, object runtime.Object) {
	mediaType, _, _ := strings.Cut(r.Header.Get("Accept"), ",")
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
	w.Header().Set("Content-Type", mediaType)
	if object == nil {
		object = &apierrors.NewNotFound(schema.GroupResource{Resource: "object"}, r.URL.Path).ErrStatus
		w.WriteHeader(http.StatusNotFound)
	}
	versions := schema.GroupVersions{corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion}
	if err := scheme.Codecs.WithoutConversion().EncoderForVersion(info.Serializer, versions).Encode(object, w); err != nil {
		panic(http.ErrAbortHandler)
	}
}

func (s *apiServer) listPods(w http.ResponseWriter, r *http.Request) {
	query, namespace := r.URL.Query(), r.PathValue("namespace")
	selector, _ := labels.Parse(query.Get("labelSelector"))
	start, _ := strconv.Atoi(query.Get("continue"))
	limit, _ := strconv.Atoi(query.Get("limit"))
	list := &corev1.PodList{}
	for i, pod := range s.pods[start:] {
		if limit > 0 && len(list.Items) == limit {
			list.Continue = strconv.Itoa(start + i)
			break
		}
		if (namespace == "" || pod.Namespace == namespace) && selector.Matches(labels.Set(pod.Labels)) {
			list.Items = append(list.Items, *pod)
		}
	}
	s.mu.Lock()
	s.pages++
	s.mu.Unlock()
	reply(w, r, list)
}

func (s *apiServer) getPod(w http.ResponseWriter, r *http.Request) {
	i := slices.IndexFunc(s.pods, func(p *corev1.Pod) bool {
		return p.Namespace == r.PathValue("namespace") && p.Name == r.PathValue("name")
	})
	if i < 0 {
		reply(w, r, nil)
		return
	}
	pod := s.pods[i].DeepCopy()
	s.mu.Lock()
	for _, tool := range s.tools {
		pod.Status.EphemeralContainerStatuses = append(pod.Status.EphemeralContainerStatuses, corev1.ContainerStatus{Name: tool.Name, State: s.toolState})
	}
	s.mu.Unlock()
	reply(w, r, pod)
}

func (s *apiServer) addTool(w http.ResponseWriter, r *http.Request) {
	var patch corev1.Pod
	if err := json.NewDecoder(r.Body).Decode(&patch); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	s.tools = append(s.tools, patch.Spec.EphemeralContainers...)
	s.mu.Unlock()
	s.getPod(w, r)
}

func (s *apiServer) upgrade(w http.ResponseWriter, r *http.Request, accept httpstream.NewStreamHandler) httpstream.Connection {
	if s.spdyOnly {
		if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
			return nil
		}
		return spdy.NewResponseUpgrader().UpgradeResponse(w, r, accept)
	}
	socket, err := (&websocket.Upgrader{Subprotocols: []string{"SPDY/3.1+" + portforward.PortForwardProtocolV1Name}}).Upgrade(w, r, nil)
	if err != nil {
		return nil
	}
	conn, _ := spdy.NewServerConnection(portforward.NewTunnelingConnection("server", socket), accept)
	return conn
}

func (s *apiServer) forward(w http.ResponseWriter, r *http.Request) {
	streams := make(chan httpstream.Stream, 2)
	conn := s.upgrade(w, r, func(stream httpstream.Stream, _ <-chan struct{}) error {
		streams <- stream
		return nil
	})
	if conn == nil {
		return
	}
	defer conn.Close()
	s.mu.Lock()
	s.asked = append(s.asked, r.PathValue("name"))
	s.open++
	s.mostAtOnce = max(s.mostAtOnce, s.open)
	s.mu.Unlock()

	byType := map[string]httpstream.Stream{}
	for len(byType) < 2 {
		select {
		case stream := <-streams:
			byType[stream.Headers().Get(corev1.StreamType)] = stream
		case <-conn.CloseChan():
			return
		}
	}
	n, data, errorStream := s.nodes[r.PathValue("name")], byType[corev1.StreamTypeData], byType[corev1.StreamTypeError]
	request, err := http.ReadRequest(bufio.NewReader(data))
	answer := httptest.NewRecorder()
	switch {
	case err != nil || request.URL.Path != "/report" || data.Headers().Get(corev1.PortHeader) != "9754":
		http.NotFound(answer, request)
	case n.answer != nil:
		n.answer(answer, request)
	default:
		answer.Header().Set("Last-Modified", scanBegan.Format(http.TimeFormat))
		_ = json.NewEncoder(answer).Encode(n.report)
	}
	s.mu.Lock()
	s.open--
	s.mu.Unlock()
	if n.forwardError != "" {
		fmt.Fprint(errorStream, n.forwardError)
	} else {
		response := answer.Result()
		_ = response.Write(data) // the client may have given up
		response.Body.Close()
	}
	data.Close()
	errorStream.Close()
	<-conn.CloseChan()
}

func (s *apiServer) addNode(name string) *node {
	agent := "agent-" + name
	s.addPod(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "fitprocs", Name: agent, Labels: map[string]string{"app.kubernetes.io/name": "fitprocs"}},
		Spec:       corev1.PodSpec{NodeName: name, Containers: []corev1.Container{{Name: "fitprocs"}}},
	})
	s.nodes[agent] = &node{report: doctor.Report{Schema: cli.Schema}}
	return s.nodes[agent]
}

// addPod starts every container of the pod an hour before the scan.
func (s *apiServer) addPod(pod *corev1.Pod) {
	pod.Status.Phase, pod.Status.QOSClass = corev1.PodRunning, corev1.PodQOSBurstable
	for _, c := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, ImageID: c.Image + "@sha256:" + containerID(pod, "image"), Resources: &c.Resources,
			ContainerID: "containerd://" + containerID(pod, c.Name),
			State:       corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(scanBegan.Add(-time.Hour))}},
		})
	}
	s.pods = append(s.pods, pod)
}

func containerID(pod *corev1.Pod, container string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(pod.Namespace+"/"+pod.Name+"/"+container)))
}

// addDeployment puts a pod on each of the nodes. Each has the containers app
// and proxy, and about the size of a real pod.
func (s *apiServer) addDeployment(namespace, name string, nodes ...string) (pods []*corev1.Pod) {
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": name, "pod-template-hash": "5d8f7c9b6"}}}
	template.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(1000)), RunAsGroup: new(int64(2000))}
	for _, container := range []string{"app", "proxy"} {
		c := corev1.Container{
			Name: container, Image: "registry.example/" + name + "/" + container + ":1.2.3", Args: []string{"--listen=:8080", "--config=/etc/app/config.yaml"},
			Env:            []corev1.EnvVar{{Name: "GOMAXPROCS", Value: "8"}},
			VolumeMounts:   []corev1.VolumeMount{{Name: "kube-api-access", MountPath: "/var/run/secrets/kubernetes.io/serviceaccount"}},
			ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz"}}},
			Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{"cpu": resource.MustParse("100m"), "memory": resource.MustParse("128Mi")},
				Limits:   corev1.ResourceList{"cpu": resource.MustParse("500m"), "memory": resource.MustParse("256Mi")},
			},
		}
		for i := range 20 {
			c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprint("SERVICE_ADDRESS_", i), Value: "https://service.example:8443/v1"})
		}
		template.Spec.Containers = append(template.Spec.Containers, c)
	}
	owned := func(name, kind, owner string) metav1.ObjectMeta {
		return metav1.ObjectMeta{
			Namespace: namespace, Name: name, Labels: template.Labels, ManagedFields: managedFields,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: owner, Controller: new(true)}},
		}
	}
	path, selector := "/apis/apps/v1/namespaces/"+namespace, &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	s.workloads[path+"/deployments/"+name] = &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, ManagedFields: managedFields},
		Spec:       appsv1.DeploymentSpec{Selector: selector, Template: template},
	}
	s.workloads[path+"/replicasets/"+name+"-rs"] = &appsv1.ReplicaSet{
		ObjectMeta: owned(name+"-rs", "Deployment", name), Spec: appsv1.ReplicaSetSpec{Selector: selector, Template: template},
	}
	for i, node := range nodes {
		pod := &corev1.Pod{ObjectMeta: owned(fmt.Sprint(name, "-", i), "ReplicaSet", name+"-rs"), Spec: template.Spec}
		pod.Spec.NodeName, pod.CreationTimestamp = node, metav1.NewTime(scanBegan.Add(time.Duration(i-7200)*time.Second))
		s.addPod(pod)
		pods = append(pods, pod)
	}
	return pods
}

var managedFields = []metav1.ManagedFieldsEntry{{
	Manager: "kube-controller-manager", FieldsV1: metav1.NewFieldsV1("{" + strings.Repeat(`"f:containers":{"f:env":{}},`, 200) + `"f:spec":{}}`),
}}

// addProcess puts a Go process in a pod's container, and in its node's scan.
func (s *apiServer) addProcess(pod *corev1.Pod, container string, findings ...doctor.Finding) *doctor.Process {
	p := &doctor.Process{
		PID: 4242, Program: container, GoVersion: "go1.26.0", Findings: findings, Env: map[string]string{"GOMAXPROCS": "8"},
		Owner:      doctor.Owner{ContainerID: containerID(pod, container), Namespace: pod.Namespace, Pod: pod.Name, Container: container},
		CPU:        doctor.CPULimit{State: limits.Limited, Cores: 0.5, Source: "/sys/fs/cgroup/kubepods/" + containerID(pod, container) + "/cpu.max"},
		GOMAXPROCS: &doctor.Procs{Value: 8, How: doctor.Measured, SetBy: doctor.ByEnv, Fit: 1},
		Sample:     &doctor.Sample{Seconds: 5, Cores: 0.4, Throttling: &doctor.Throttling{Periods: 50, Throttled: 20}},
	}
	if n := s.nodes["agent-"+pod.Spec.NodeName]; n != nil {
		n.report.Processes = append(n.report.Processes, p)
	}
	return p
}

type outcome struct {
	status         int
	stdout, stderr string
}

func (s *apiServer) doctor(stdin io.Reader, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	root := newRoot()
	root.SetIn(stdin)
	status := cli.Run(root, append([]string{"doctor", "--kubeconfig", s.kubeconfig}, args...), &stdout, &stderr)
	return outcome{status, stdout.String(), stderr.String()}
}

func (o outcome) expect(t *testing.T, status int, texts ...string) {
	t.Helper()
	all := o.stdout + o.stderr
	if missing := slices.DeleteFunc(texts, func(text string) bool { return strings.Contains(all, text) }); o.status != status || len(missing) > 0 {
		t.Errorf("want status %d and %q, got %d and:\n%s", status, missing, o.status, all)
	}
}
