package testbed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fitprocs/fitprocs/cmd/internal/kube"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/agent"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// statusLag is how long the kubelet may take to report that a container has ended.
const statusLag = 3 * time.Second

var errEnded = errors.New("the container has ended")

// An instance is one copy.
type instance struct {
	bed    *clusterTestbed
	launch testbed.Launch
	job    *job
	pod    *corev1.Pod
	// podAgent reads the container's counters and settings from inside its pod. It is
	// nil if the container ended before the agent started.
	podAgent agent.Client
	started  time.Time

	done chan struct{}
	exit testbed.Exit // valid once done is closed
	// stops end what runs in the background.
	stops []func()
}

func (b *clusterTestbed) start(ctx context.Context, l testbed.Launch, timeout time.Duration) (_ *instance, err error) {
	if err := l.RunBefore(ctx); err != nil {
		return nil, err
	}
	i := &instance{bed: b, launch: l, done: make(chan struct{}), started: time.Now()}
	template := b.Copy.podFor(l, b.node)
	if b.BypassMesh {
		bypassMesh(&template.ObjectMeta, b.ports)
	}
	if i.job, err = b.createJob(ctx, "copy", template, timeout+b.runTime); err != nil {
		return nil, fmt.Errorf("cannot create the copy: %w", err)
	}
	i.job.isPinned = b.node != ""
	if i.pod, err = i.job.awaitStart(ctx, b.Copy.Container, timeout); err == nil {
		b.node = i.pod.Spec.NodeName
		err = checkLimits(template.Spec.Containers[b.Copy.index], i.pod)
	}
	if err == nil {
		i.watch()
		if err = i.startPodAgent(ctx, timeout); err != nil && ctx.Err() == nil && i.Exit() != nil {
			err = nil // the sweep reports that, with the program's output
		}
	}
	if err != nil {
		return nil, errors.Join(err, i.Stop())
	}
	return i, nil
}

// checkLimits notices an autoscaler's webhook, or a LimitRange, that has changed them.
func checkLimits(asked corev1.Container, pod *corev1.Pod) error {
	got := pod.Spec.Containers[slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == asked.Name })]
	for _, r := range []struct {
		name       corev1.ResourceName
		word, flag string
	}{{corev1.ResourceCPU, "CPU", "--cpus"}, {corev1.ResourceMemory, "memory", "--memory"}} {
		want, have := asked.Resources.Limits[r.name], got.Resources.Limits[r.name]
		// A memory limit that the namespace fills in is the original's too.
		if !want.Equal(have) && (r.name == corev1.ResourceCPU || !want.IsZero()) {
			return fmt.Errorf("the cluster gave the copy a %s limit of %v in place of %v; look for a LimitRange or a webhook in the namespace, or name a limit with %s", r.word, &have, &want, r.flag)
		}
	}
	return nil
}

// watch closes done when the container ends.
func (i *instance) watch() {
	ctx, cancel := context.WithCancel(context.Background())
	i.stops = append(i.stops, cancel)
	go func() {
		_ = wait.PollUntilContextCancel(ctx, 2*pollInterval, true, func(ctx context.Context) (bool, error) {
			pod, err := i.job.pod(ctx)
			if err != nil {
				return false, nil //nolint:nilerr // the next poll may get through
			}
			i.exit.Err = errors.New("its pod was deleted")
			if pod != nil {
				ended := kube.StatusOf(pod, i.bed.Copy.Container).State.Terminated
				if ended == nil {
					return false, nil
				}
				i.exit.Err = fmt.Errorf("exit status %d, %s", ended.ExitCode, cmp.Or(pod.Status.Reason, ended.Reason))
			}
			close(i.done)
			return true, nil
		})
	}()
}

// startPodAgent starts an agent beside the container. An ephemeral container can run as the
// container's own user, which is known only once that has started.
func (i *instance) startPodAgent(ctx context.Context, timeout time.Duration) error {
	b := i.bed
	ref := kube.Ref{GroupKind: kube.KindPod, Namespace: b.Namespace, Name: i.pod.Name}
	var name string
	err := retryPassing(ctx, func() (err error) {
		name, err = b.AddBeside(ctx, ref, b.Copy.Container, kube.Tool{Image: b.ToolImage, Command: agentCommand, User: b.User})
		return err
	})
	if err != nil {
		return err
	}
	pod, err := i.job.awaitStart(ctx, name, timeout)
	if err != nil {
		return err
	}
	i.pod = pod
	if i.podAgent, err = b.awaitAgent(ctx, i.job, i.pod.Name, name); err == nil {
		i.stops = append(i.stops, renewLease(i.podAgent))
	}
	return err
}

func (i *instance) ProgramID() string     { return kube.StatusOf(i.pod, i.bed.Copy.Container).ImageID }
func (i *instance) Done() <-chan struct{} { return i.done }

func (i *instance) Endpoint(u *url.URL) *url.URL { return testbed.AtHost(u, i.pod.Status.PodIP) }

func (i *instance) AwaitReady(ctx context.Context, t load.Target, timeout time.Duration) error {
	if i.podAgent == nil {
		return errEnded
	}
	err := i.bed.generator.AwaitReady(ctx, t, timeout)
	if failure, ok := errors.AsType[testbed.Failure](err); ok {
		return testbed.Failure{Err: fmt.Errorf("%w%s", failure.Err, meshAdvice(i.pod))}
	}
	return err
}

func (i *instance) Generate(_ context.Context, job load.Job) (load.Driver, error) {
	return i.bed.generator.Driver(job), nil
}

func (i *instance) Usage(ctx context.Context) (testbed.Usage, error) {
	program, err := i.podAgent.Counters(ctx)
	if err != nil {
		return testbed.Usage{}, err
	}
	generator, err := i.bed.generator.Ping(ctx)
	return testbed.Usage{At: time.Since(i.started), Program: program, Generator: &generator}, err
}

func (i *instance) Live(ctx context.Context) (*results.Live, error) { return i.podAgent.Live(ctx) }

func (i *instance) Exit() *testbed.Exit {
	select {
	case <-i.done:
		return &i.exit
	case <-time.After(statusLag):
		return nil
	}
}

func (i *instance) Stop() error {
	for _, stop := range i.stops {
		stop()
	}
	if i.pod != nil {
		lines := process.Lines{Each: i.launch.Output}
		_, _ = lines.Write(i.job.log(i.pod.Name, i.bed.Copy.Container))
		lines.Flush()
	}
	return i.job.remove()
}
