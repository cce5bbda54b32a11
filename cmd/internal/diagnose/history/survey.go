package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

const (
	// A week has a step for each hour.
	mostSteps = 168
	// A rate is taken over a window of at least windowScrapes, and a step has at most stepWindows.
	windowScrapes, stepWindows = 4, 15
	usualScrape                = time.Minute
)

// survey finds what the server has and how it names it, and chooses the steps. It reads
// little but the index.
func (r *reader) survey(ctx context.Context) (err error) {
	r.grid = Grid{r.End, max(r.Since/mostSteps, time.Second).Truncate(time.Second), mostSteps}
	if r.names, err = r.findMetrics(ctx); err != nil {
		return err
	}
	for _, f := range families {
		if r.pods[f], err = r.findPods(ctx, f); err != nil {
			return err
		}
	}
	if len(r.pods[&program]) == 0 {
		return r.whyNoPrograms()
	}
	for _, metric := range []string{r.Requests, r.latencyBuckets()} {
		if metric != "" && !r.canAsk(selector(metric)) {
			return fmt.Errorf("it has no metric %s in that time; --requests takes a counter, and --latency a histogram with buckets", metricsIn(selector(metric))[0])
		}
	}
	if err := r.findClusterLabel(ctx); err != nil {
		return err
	}
	return r.chooseSteps(ctx)
}

func (r *reader) findMetrics(ctx context.Context) (map[string]bool, error) {
	names := metricsIn(inferredLiveQuery)
	for _, f := range families {
		for _, s := range f.sources {
			names = append(names, metricsIn(s.query)...)
		}
	}
	for _, s := range r.usersSources() {
		names = append(names, metricsIn(s.query)...)
	}
	for _, e := range expected {
		names = append(names, e.metrics...)
	}
	for _, o := range owners {
		names = append(names, o.metric)
	}
	all := part{}.of(model.MetricNameLabel, slices.Compact(slices.Sorted(slices.Values(names))))
	return r.labelValues(ctx, model.MetricNameLabel, []string{"{" + all.matchers(r.matchers) + "}"}, r.grid)
}

// canAsk reports whether the server has every metric in a query.
func (r *reader) canAsk(query string) bool {
	return !slices.ContainsFunc(metricsIn(query), func(name string) bool { return !r.names[name] })
}

// findPods returns the names of the pods that a family knows, by the label that names them.
func (r *reader) findPods(ctx context.Context, f *family) (map[string][]string, error) {
	anchors := slices.DeleteFunc(slices.Clone(f.anchors), func(name string) bool { return !r.names[name] })
	found := map[string][]string{}
	if len(anchors) == 0 {
		return found, nil
	}
	for _, label := range podLabels {
		matchers := part{}.of(model.MetricNameLabel, anchors).matchers(slices.Concat(r.matchers, namedBy(label), []string{label + `!=""`}))
		selectors := []string{"{" + matchers + "}"}
		if r.Namespace != "" {
			selectors = nil
			for _, namespaceLabel := range namespaceLabels {
				selectors = append(selectors, "{"+matchers+","+equals(namespaceLabel, r.Namespace)+"}")
			}
		}
		pods, err := r.labelValues(ctx, label, selectors, r.grid)
		if err != nil {
			return nil, err
		}
		if len(pods) > 0 {
			found[label] = slices.Sorted(maps.Keys(pods))
		}
	}
	return found, nil
}

func (r *reader) whyNoPrograms() error {
	when := fmt.Sprintf("between %s and %s", r.grid.Start().UTC().Format(time.RFC3339), r.End.UTC().Format(time.RFC3339))
	if len(r.matchers) > 0 {
		when = "with " + strings.Join(r.matchers, ",") + " " + when
	}
	switch {
	case len(r.names) == 0:
		return fmt.Errorf("it has no metrics of containers or of Go programs %s; check that it is the one that scrapes your cluster, and any --tenant", when)
	case !r.names[goalMetric] && !r.names[otelGoalMetric]:
		return fmt.Errorf("it has no metrics of Go's runtime (%s or %s) %s; have it scrape your Go services", goalMetric, otelGoalMetric, when)
	case r.Namespace != "":
		return fmt.Errorf("it has no metrics of Go programs in the namespace %q %s", r.Namespace, when)
	}
	return errors.New("its metrics of Go programs do not say which pod they are from; give them the labels namespace and pod")
}

// findClusterLabel goes by the platform's metrics, since a program may use a label such as
// "cluster" for something of its own.
func (r *reader) findClusterLabel(ctx context.Context) error {
	if r.clusterLabel = r.ClusterLabel; r.clusterLabel != "" {
		return nil
	}
	metric := workingSetMetric
	if !r.names[metric] {
		metric = podOwnerMetric
	}
	for _, label := range clusterLabels {
		clusters, err := r.labelValues(ctx, label, []string{metric + "{" + strings.Join(r.matchers, ",") + "}"}, r.grid)
		if err == nil && len(clusters) == 1 { // the local cluster may have no label
			var unlabelled map[string]bool
			unlabelled, err = r.labelValues(ctx, model.MetricNameLabel, []string{metric + "{" + strings.Join(append([]string{equals(label, "")}, r.matchers...), ",") + "}"}, r.grid)
			maps.Copy(clusters, unlabelled)
		}
		if err != nil || len(clusters) > 1 || r.Labels[label] != "" {
			r.clusterLabel = label
			return err
		}
	}
	return nil
}

func (r *reader) chooseSteps(ctx context.Context) (err error) {
	if r.cadvisorScrape, err = r.scrapeInterval(ctx, &cadvisor); err != nil {
		return err
	}
	if r.programScrape, err = r.scrapeInterval(ctx, &program); err != nil {
		return err
	}
	step := r.Since / mostSteps
	r.window = max(windowScrapes*max(r.cadvisorScrape, r.programScrape), step/stepWindows).Round(time.Second)
	step = max(step.Round(r.window), r.window)
	r.grid = Grid{r.End, step, max(1, int(r.Since.Round(step)/step))}
	return nil
}

// scrapeInterval counts the samples of some of a family's pods, in short stretches all through the history.
func (r *reader) scrapeInterval(ctx context.Context, f *family) (time.Duration, error) {
	const stretches, somePods = 48, 50
	stretch := min(max(r.Since/4, time.Minute), 15*time.Minute).Truncate(time.Second)
	g := Grid{r.End, max(r.Since/stretches, time.Second).Truncate(time.Second), stretches}
	var samples float64
	for label, pods := range r.pods[f] {
		var some []string
		for i := 0; i < len(pods); i += 1 + len(pods)/somePods {
			some = append(some, pods[i])
		}
		for _, anchor := range f.anchors {
			query := fmt.Sprintf("quantile(0.5, count_over_time(%s[%s]))", selector(anchor), model.Duration(stretch))
			err := r.query(ctx, query, slices.Concat(r.matchers, f.matchers), g.whole().of(label, some), func(s *model.SampleStream) {
				for _, p := range s.Values {
					samples = max(samples, float64(p.Value))
				}
			})
			if err != nil {
				return 0, err
			}
		}
	}
	if samples < 2 {
		return usualScrape, nil
	}
	// A stretch can have a sample at both of its ends.
	interval := time.Duration(float64(stretch) / samples)
	return cmp.Or(usualInterval(interval), interval.Round(time.Second), time.Second), nil
}

// usualInterval returns the interval that people set and that is at most a tenth above d, or 0.
func usualInterval(d time.Duration) time.Duration {
	for _, seconds := range []time.Duration{10, 15, 20, 30, 60, 120} {
		if usual := seconds * time.Second; d <= usual && usual <= d+d/10 {
			return usual
		}
	}
	return 0
}
