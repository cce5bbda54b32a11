package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
)

// An agent is a pod of the DaemonSet, which runs fitprocs serve.
const (
	agentLabel = "app.kubernetes.io/name=fitprocs"
	agentPort  = 9754
)

// AskAgents gets the last scan of each node that runs a selected container,
// from the agents in a namespace. It waits for each as long as timeout.
func (d *Doctor) AskAgents(ctx context.Context, s *Selection, namespace string, timeout time.Duration) (*Results, error) {
	agents := map[string]*kube.Pod{}
	err := d.Cluster.EachPod(ctx, namespace, agentLabel, func(pod *kube.Pod) {
		// During a rollout a node can have two agents. The older one is preferred,
		// since the newer may not have finished a scan.
		if other := agents[pod.Node]; other == nil || isRunning(pod) && (!isRunning(other) || pod.Created.Before(other.Created)) {
			agents[pod.Node] = pod
		}
	})
	if err != nil {
		return nil, fmt.Errorf("the agents (the pods of the fitprocs DaemonSet) cannot be listed: %w", err)
	}
	podsOn := map[string][]*kube.Pod{}
	for _, pod := range s.Pods {
		if isRunning(pod) {
			podsOn[pod.Node] = append(podsOn[pod.Node], pod)
		}
	}
	nodes := slices.Sorted(maps.Keys(podsOn))

	var mu sync.Mutex
	results := &Results{containers: map[container]containerResult{}}
	d.forEachParallel(ctx, "asking nodes", len(nodes), func(i int) {
		node := nodes[i]
		report, began, err := d.askAgent(ctx, agents[node], namespace, timeout)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			results.unanswered = append(results.unanswered, Node{node, len(podsOn[node]), cli.Printable(err.Error())})
			return
		}
		if results.oldestScan.IsZero() || began.Before(results.oldestScan) {
			results.oldestScan = began
		}
		for _, pod := range podsOn[node] {
			for _, run := range pod.Runs {
				if run.Running() {
					results.containers[container{pod, run.Container}] = resultFor(run, report, began)
				}
			}
		}
	})
	return results, ctx.Err()
}

func isRunning(pod *kube.Pod) bool { return slices.ContainsFunc(pod.Runs, kube.Run.Running) }

func (d *Doctor) askAgent(ctx context.Context, agent *kube.Pod, namespace string, timeout time.Duration) (report *doctor.Report, began time.Time, err error) {
	if agent == nil {
		return nil, began, fmt.Errorf("it has no agent (a pod of the fitprocs DaemonSet) in the namespace %s", namespace)
	}
	if !isRunning(agent) {
		return nil, began, fmt.Errorf("its agent, %s, is not running", agent.Ref)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := d.Cluster.Send(ctx, agent.Ref, kube.Request{Method: http.MethodGet, Port: agentPort, Path: "/report", Limit: maxReport})
	if err == nil {
		report, began, err = readAnswer(response)
	} else if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		err = fmt.Errorf("no answer within %v", timeout)
	} else if strings.Contains(err.Error(), "connection refused") && strings.Contains(err.Error(), "forwarding port") {
		err = fmt.Errorf("the agent does not serve reports; add --report-listen=127.0.0.1:%d to its arguments", agentPort)
	}
	if err != nil {
		return nil, began, fmt.Errorf("%s: %w", agent.Ref, err)
	}
	return report, began, nil
}

func readAnswer(response *kube.Response) (*doctor.Report, time.Time, error) {
	if response.Status != http.StatusOK {
		return nil, time.Time{}, fmt.Errorf("status %d: %.200s", response.Status, strings.TrimSpace(string(response.Body)))
	}
	began, err := http.ParseTime(response.Header.Get("Last-Modified"))
	if err != nil {
		return nil, began, errors.New("its answer does not say when the scan began")
	}
	report, err := parseReport(response.Body)
	return report, began, err
}
