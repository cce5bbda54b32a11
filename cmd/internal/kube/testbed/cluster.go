// Package testbed is the testbed for Kubernetes. Each run is a copy of a workload's
// pod, and the load comes from another pod. Only kubectl-fitprocs links it.
package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/agent"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

const (
	// startTimeout is for a pod to be placed and started. The first may also have to pull its image.
	startTimeout      = 2 * time.Minute
	firstStartTimeout = 5 * time.Minute

	generatorContainer = "load"
	maxAnswerBytes     = 4 << 20
	nonRoot            = 65532
)

// Config says what to copy, and how.
type Config struct {
	*kube.Cluster
	Namespace string
	Copy      *Copy
	// ToolImage holds /fitprocs, and User is as for [kube.Tool].
	ToolImage string
	User      *kube.User
	// GeneratorCPUs is the CPU limit of the load's pod.
	GeneratorCPUs float64
	// PriorityClass is that of every pod, or "" for none.
	PriorityClass string
	// BypassMesh opens the load's ports in a service mesh's sidecar.
	BypassMesh bool

	// dial replaces a port-forward in tests.
	dial func(pod string) agent.Client
}

type clusterTestbed struct {
	Config
	bounds
	description testbed.Description
	notes       io.Writer
	ports       []string // that the load and its probe go to
	// node is where the last copy ran, and checkedNode the last that had the first one's CPUs.
	node, checkedNode string

	generatorJob *job
	generator    agent.Client
	// stopRenewing lets the generator's lease run out.
	stopRenewing func()
}

// Open is a [sweep.Opener]. It starts one copy to learn its node, where all the others will
// run too, and then the generator's pod on another node if it can.
func (c Config) Open(ctx context.Context, spec sweep.Spec, notes io.Writer) (testbed.Testbed, error) {
	b := &clusterTestbed{Config: c, bounds: boundsOf(spec), notes: notes, ports: portsOf(spec), description: testbed.Description{Kind: "kubernetes"}, stopRenewing: func() {}}
	if b.dial == nil {
		b.dial = b.portForward
	}
	err := b.chooseNode(ctx)
	if err == nil {
		err = b.startGenerator(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func portsOf(spec sweep.Spec) (ports []string) {
	urls := []*url.URL{spec.ReadyURL}
	for _, t := range spec.Targets {
		urls = append(urls, t.URL)
	}
	for _, u := range urls {
		if u != nil {
			_, port, _ := net.SplitHostPort(load.Address(u))
			ports = append(ports, port)
		}
	}
	return slices.Compact(ports)
}

func (b *clusterTestbed) portForward(pod string) agent.Client {
	return func(ctx context.Context, path string, body []byte) ([]byte, error) {
		var response *kube.Response
		// Only a call that has not reached the agent is repeated, or a load could run twice.
		err := retry.OnError(backoff, func(err error) bool { return ctx.Err() == nil && errors.Is(err, kube.ErrNoForward) }, func() (err error) {
			response, err = b.Send(ctx, kube.Ref{GroupKind: kube.KindPod, Namespace: b.Namespace, Name: pod},
				kube.Request{Method: http.MethodPost, Port: agent.Port, Path: path, Body: body, Limit: maxAnswerBytes})
			return err
		})
		if err != nil {
			return nil, err
		}
		return response.Body, nil
	}
}

func (b *clusterTestbed) chooseNode(ctx context.Context) error {
	var out process.Tail
	launch := b.largest
	launch.Output = out.AddLine
	first, err := b.start(ctx, launch, firstStartTimeout)
	if err != nil {
		return err
	}
	m := &b.description.Machine
	if first.podAgent != nil {
		*m, err = first.podAgent.Describe(ctx)
	}
	if first.podAgent == nil || err != nil {
		if exit := first.Exit(); exit != nil {
			stopErr := first.Stop()
			return errors.Join(out.Explain(fmt.Errorf("the copy ended as soon as it had started (%w); it may need a label or a volume that is left out of copies", exit.Err)), stopErr)
		}
	}
	m.Runner, m.Node, m.GeneratorLimit = "kubernetes", first.pod.Spec.NodeName, b.GeneratorCPUs
	return errors.Join(err, first.Stop())
}

func (b *clusterTestbed) startGenerator(ctx context.Context) (err error) {
	deadline := firstStartTimeout + time.Duration(b.runs)*(b.runTime+startTimeout+removeTimeout)
	if b.generatorJob, err = b.createJob(ctx, "load", b.generatorPod(), deadline); err != nil {
		b.generatorJob = nil
		return fmt.Errorf("cannot create the load generator's pod: %w", err)
	}
	pod, err := b.generatorJob.awaitStart(ctx, generatorContainer, firstStartTimeout)
	if err != nil {
		return err
	}
	b.description.Machine.GeneratorNode = pod.Spec.NodeName
	if b.generator, err = b.awaitAgent(ctx, b.generatorJob, pod.Name, generatorContainer); err != nil {
		return err
	}
	b.stopRenewing = renewLease(b.generator)
	return nil
}

// generatorPod meets the restricted Pod Security Standard.
func (b *clusterTestbed) generatorPod() *corev1.PodTemplateSpec {
	cpu := resource.NewMilliQuantity(int64(b.GeneratorCPUs*1000), resource.DecimalSI)
	elsewhere := corev1.PreferredSchedulingTerm{Weight: 100, Preference: byNodeName(corev1.NodeSelectorOpNotIn, b.description.Machine.Node)}
	return &corev1.PodTemplateSpec{ObjectMeta: withoutSidecars(), Spec: corev1.PodSpec{
		Tolerations:   b.Copy.template.Spec.Tolerations,
		RestartPolicy: corev1.RestartPolicyNever, TerminationGracePeriodSeconds: new(int64(1)), AutomountServiceAccountToken: new(false),
		ImagePullSecrets: b.Copy.template.Spec.ImagePullSecrets, NodeSelector: map[string]string{corev1.LabelOSStable: "linux"},
		Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{elsewhere}}},
		Containers: []corev1.Container{{
			Name: generatorContainer, Image: b.ToolImage, Command: agentCommand,
			Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceCPU: *resource.NewMilliQuantity(max(1, cpu.MilliValue()/4), resource.DecimalSI), corev1.ResourceMemory: resource.MustParse("64Mi")},
				Limits:   corev1.ResourceList{corev1.ResourceCPU: *cpu, corev1.ResourceMemory: resource.MustParse("1Gi")},
			},
			SecurityContext: kube.Restricted(nonRoot, nonRoot),
		}},
	}}
}

var agentCommand = []string{"/fitprocs", agent.Command}

// awaitAgent returns a client once the agent in a container answers.
func (b *clusterTestbed) awaitAgent(ctx context.Context, j *job, pod, container string) (agent.Client, error) {
	client := b.dial(pod)
	var last error
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		_, last = client.Ping(ctx)
		if last == nil {
			return true, nil
		}
		now, _ := j.pod(ctx)
		return now == nil || kube.StatusOf(now, container).State.Terminated != nil, nil
	})
	if last == nil {
		return client, nil
	}
	var out process.Tail
	_, _ = out.Write(j.log(pod, container))
	return nil, out.Explain(fmt.Errorf("%w; check that %s contains /fitprocs from the same release as this plugin", last, b.ToolImage))
}

// renewLease keeps an agent alive until stop is called, or this process ends.
func renewLease(client agent.Client) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var renewing sync.WaitGroup
	renewing.Go(func() {
		// A ping that hangs is given up in time for the next ones.
		const interval = agent.Lease / 4
		wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, interval)
			defer cancel()
			_, _ = client.Ping(ctx)
		}, interval)
	})
	return func() {
		cancel()
		renewing.Wait()
	}
}

func (b *clusterTestbed) Describe() testbed.Description { return b.description }

func (b *clusterTestbed) Start(ctx context.Context, l testbed.Launch) (testbed.Instance, error) {
	i, err := b.start(ctx, l, startTimeout)
	if errors.Is(err, errNodeIsGone) { // as when an autoscaler has removed it
		cli.Warnf(b.notes, "%v; trying another node", err)
		b.node = ""
		i, err = b.start(ctx, l, firstStartTimeout)
	}
	if err != nil {
		return nil, err
	}
	if b.node != cmp.Or(b.checkedNode, b.description.Machine.Node) && i.podAgent != nil {
		if err := b.checkSameMachine(ctx, i); err != nil {
			return nil, errors.Join(err, i.Stop())
		}
	}
	return i, nil
}

// checkSameMachine keeps the figures of different hardware apart.
func (b *clusterTestbed) checkSameMachine(ctx context.Context, i *instance) error {
	first := b.description.Machine
	now, err := i.podAgent.Describe(ctx)
	switch {
	case err != nil:
		return err
	case now.CPUModel != first.CPUModel || now.CPUs != first.CPUs:
		return fmt.Errorf("the node %s has other CPUs than %s, where the earlier runs were; give the workload a nodeSelector for one kind of node", b.node, first.Node)
	case b.node == first.GeneratorNode && first.Node != first.GeneratorNode:
		return fmt.Errorf("the copy has moved to %s, where the load generator runs, so each could delay the other", b.node)
	}
	b.checkedNode = b.node
	return nil
}

func (b *clusterTestbed) Close() error {
	b.stopRenewing()
	if b.generatorJob == nil {
		return nil
	}
	return b.generatorJob.remove()
}
