package history

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

// Query says which history to read.
type Query struct {
	End       time.Time
	Since     time.Duration
	Namespace string            // empty for all
	Labels    map[string]string // that every series must have
	// ClusterLabel tells clusters apart. If it is empty, the usual ones are tried.
	ClusterLabel string
	// Requests and Latency are the user's own counter and histogram, each with any matchers.
	// They are read only for replicas in a holdout's arms.
	Requests, Latency string
}

const (
	// concurrency leaves most of Prometheus' 20 slots for queries to its other users.
	concurrency = 4
	// batchSize is the most pods or other objects that one query names.
	batchSize = 200
)

type reader struct {
	Query
	client
	labelling
	progress io.Writer
	matchers []string // the user's

	// The survey fills these in.
	names                         map[string]bool
	pods                          map[*family]map[string][]string
	grid                          Grid
	window                        time.Duration
	cadvisorScrape, programScrape time.Duration

	mu       sync.Mutex // guards the rest, while tasks run
	replicas map[object]map[string]*Replica
	cluster  clusterState
}

// Read reads a history, and fails rather than return part of one. It shows its progress
// on the writer, if that is a terminal.
func Read(ctx context.Context, server Server, q Query, progress io.Writer) (*History, error) {
	api, err := server.connect()
	if err != nil {
		return nil, err
	}
	r := &reader{
		Query: q, client: client{api: api}, progress: progress,
		pods: map[*family]map[string][]string{}, replicas: map[object]map[string]*Replica{}, cluster: newClusterState(),
	}
	for _, label := range slices.Sorted(maps.Keys(q.Labels)) {
		r.matchers = append(r.matchers, equals(label, q.Labels[label]))
	}
	for _, stage := range []struct {
		doing string
		tasks func() []task
	}{
		{"finding the metrics", func() []task { return []task{r.survey} }},
		{"finding the pods", r.podTasks},
		{"finding the workloads", r.ownerTasks},
		{"reading the history", r.figureTasks},
		{"telling need from garbage", r.followUpTasks},
	} {
		if err := r.run(ctx, stage.doing, stage.tasks()); err != nil {
			return nil, server.explain(err)
		}
	}
	h := r.assemble()
	if len(h.Containers) == 0 && h.Gone > 0 {
		return nil, fmt.Errorf("%s has the history of %s, but none of their pods in the minutes before %s; if its data lags or has stopped, give an earlier time with --until",
			server.Name, cli.Count(h.Gone, "Go container"), q.End.UTC().Format(time.RFC3339))
	}
	return h, nil
}

type task func(context.Context) error

func (r *reader) run(ctx context.Context, doing string, tasks []task) error {
	if len(tasks) == 0 {
		return nil
	}
	bar := cli.Bar(r.progress, doing, len(tasks))
	defer bar.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for _, do := range tasks {
		group.Go(func() error {
			err := do(ctx)
			_ = bar.Add(1)
			return err
		})
	}
	return group.Wait()
}

// ask returns a task that passes a query's series to keep, with the lock held.
func (r *reader) ask(query string, matchers []string, p part, keep func(*model.SampleStream)) task {
	length := func(d time.Duration) string { return model.Duration(d).String() }
	text := strings.NewReplacer(
		"$step+cadvisor", length(p.Step+r.cadvisorScrape), "$step+program", length(p.Step+r.programScrape),
		"$window+cadvisor", length(r.window+r.cadvisorScrape),
		"$by", r.by(), "$step", length(p.Step), "$window", length(r.window),
		"$scrapes", fmt.Sprint(p.Step.Seconds()/r.cadvisorScrape.Seconds()),
	).Replace(query)
	return func(ctx context.Context) error {
		return r.query(ctx, text, slices.Concat(r.matchers, matchers), p, func(s *model.SampleStream) {
			r.mu.Lock()
			defer r.mu.Unlock()
			keep(s)
		})
	}
}

// inBatches returns a task for each batch of those pods of a family whose names are wanted.
// It passes on the matchers and the label that select them.
func (r *reader) inBatches(f *family, wanted func(pod string) bool, newTask func(matchers []string, label string, pods []string) task) (tasks []task) {
	for label, all := range r.pods[f] {
		pods := slices.DeleteFunc(slices.Clone(all), func(pod string) bool { return !wanted(pod) })
		for batch := range slices.Chunk(pods, batchSize) {
			tasks = append(tasks, newTask(slices.Concat(f.matchers, namedBy(label)), label, batch))
		}
	}
	return tasks
}

func (r *reader) sourceTasks(f *family, sources []source, pods map[string]bool) (tasks []task) {
	for _, s := range sources {
		if !r.canAsk(s.query) {
			continue
		}
		span := r.grid.whole()
		if span.stretch = f.stretch; s.isOfPresent() {
			span = r.grid.atEnd()
		}
		tasks = append(tasks, r.inBatches(f, func(pod string) bool { return pods[pod] }, func(matchers []string, label string, batch []string) task {
			return r.ask("max by ($by) ("+s.query+")", matchers, span.of(label, batch), func(series *model.SampleStream) {
				r.replicaOf(series.Metric).Series[s.figure].merge(r.grid, series.Values)
			})
		})...)
	}
	return tasks
}

func (r *reader) replicaOf(m model.Metric) *Replica {
	pod, container := r.object(m, podLabels...), containerOf(m)
	if r.replicas[pod] == nil {
		r.replicas[pod] = map[string]*Replica{}
	}
	if r.replicas[pod][container] == nil {
		r.replicas[pod][container] = &Replica{Pod: pod.name}
	}
	return r.replicas[pod][container]
}

// figureTasks reads every pod of a Go workload, and not only those with Go's metrics: one
// that is killed as it starts is never scraped.
func (r *reader) figureTasks() (tasks []task) {
	pods := map[string]bool{}
	for _, names := range r.pods[&program] {
		for _, name := range names {
			pods[name] = true
		}
	}
	runsGo := map[Workload]bool{}
	for pod := range r.cluster.owners[podKind] {
		if pods[pod.name] {
			runsGo[r.cluster.workloadOf(pod)] = true
		}
	}
	for pod := range r.cluster.owners[podKind] {
		if runsGo[r.cluster.workloadOf(pod)] {
			pods[pod.name] = true
		}
	}
	for _, f := range families {
		tasks = append(tasks, r.sourceTasks(f, f.sources, pods)...)
	}
	return tasks
}

// followUpTasks runs the costly queries, for the few pods that need them.
func (r *reader) followUpTasks() []task {
	hidden, inArm := map[string]bool{}, map[string]bool{}
	for pod, containers := range r.replicas {
		for _, replica := range containers {
			hidden[pod.name] = hidden[pod.name] || replica.needsInference()
			inArm[pod.name] = inArm[pod.name] || replica.Has(InHoldout) || replica.Has(InTreated)
		}
	}
	return append(r.inferenceTasks(hidden), r.sourceTasks(&program, r.usersSources(), inArm)...)
}

// latencyBuckets takes the histogram's name with or without its suffix.
func (q Query) latencyBuckets() string {
	if q.Latency == "" {
		return ""
	}
	name, _, _ := strings.Cut(q.Latency, "{")
	return strings.TrimSuffix(name, "_bucket") + "_bucket" + q.Latency[len(name):]
}

func (q Query) usersSources() (sources []source) {
	if q.Requests != "" {
		sources = append(sources, source{Requests, "sum by ($by, job, instance, prometheus, prometheus_replica, replica) (" + rate(q.Requests) + ")"})
	}
	if q.Latency != "" {
		sources = append(sources, source{Latency, "histogram_quantile(0.99, sum by ($by, le) (" + rate(q.latencyBuckets()) + "))"})
	}
	return sources
}
