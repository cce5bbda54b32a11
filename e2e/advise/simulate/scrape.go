package simulate

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Series is a metric's name and labels, as pairs that begin with __name__.
type Series struct {
	Labels []string
	value  func() float64
}

// A Sink takes samples, in order of time.
type Sink func(s *Series, at time.Time, value float64)

// Cluster is some services and the clock.
type Cluster struct {
	Services []*Service
	Now      time.Time
	// Scrape is the interval between samples, in which the model takes Ticks steps.
	Scrape time.Duration
	Ticks  int
}

// Run lets time pass. The sink may be nil.
func (c *Cluster) Run(length time.Duration, sink Sink) {
	tick := c.Scrape / time.Duration(c.Ticks)
	for end := c.Now.Add(length); c.Now.Before(end); {
		before := c.Now
		c.Now = c.Now.Add(c.Scrape)
		for _, s := range c.Services {
			s.replacePods(before)
			for _, p := range s.pods {
				cpu := p.cpu
				for i := range c.Ticks {
					p.advance(before.Add(time.Duration(i+1)*tick), tick)
				}
				s.Outcome.PeakWorkingSet = max(s.Outcome.PeakWorkingSet, p.workingSet())
				s.Outcome.CPUs = append(s.Outcome.CPUs, max(p.cpu-cpu, 0)/c.Scrape.Seconds())
				if sink == nil || s.IsScraped != nil && !s.IsScraped(c.Now) {
					continue
				}
				if p.series == nil {
					p.series = p.export()
				}
				for _, series := range p.series {
					sink(series, c.Now, series.value())
				}
			}
		}
	}
}

func (s *Service) replacePods(now time.Time) {
	if s.random == nil {
		seed := fnv.New64()
		_, _ = fmt.Fprint(seed, s.Cluster, s.Namespace, s.Name)
		s.random = rand.New(rand.NewPCG(seed.Sum64(), 0))
	}
	if s.pods != nil && (s.ReplacedEvery == 0 || now.Sub(s.replacedAt) < s.ReplacedEvery) {
		return
	}
	s.generation, s.replacedAt, s.pods = s.generation+1, now, nil
	for i := range max(s.Pods, 1) {
		p := &pod{Service: s, created: now, owner: fmt.Sprintf("%s-%x", s.Name, 0x5d7f0+s.generation), speed: math.Exp(0.04 * s.random.NormFloat64()), isHeldOut: i >= s.Pods-s.Holdout && s.Holdout > 0}
		if p.name = fmt.Sprint(p.owner, "-", i); s.Kind == "StatefulSet" {
			p.name = fmt.Sprint(s.Name, "-", i)
		}
		p.start(now)
		s.pods = append(s.pods, p)
	}
}

// An exporter collects the series of one target.
type exporter struct {
	labels []string
	series []*Series
}

func (e *exporter) add(name string, value func() float64, labels ...string) {
	e.series = append(e.series, &Series{slices.Concat([]string{"__name__", name}, e.labels, labels), value})
}

func (e *exporter) constant(name string, value float64, labels ...string) {
	e.add(name, func() float64 { return value }, labels...)
}

func at(field *float64) func() float64 { return func() float64 { return *field } }

func (p *pod) export() (all []*Series) {
	jobs := []string{"first"}
	if p.ScrapedTwice {
		jobs = append(jobs, "second")
	}
	for _, job := range jobs {
		common := []string{"job", job}
		if p.Cluster != "" {
			common = append(common, "cluster", p.Cluster)
		}
		exports := []func(*exporter){p.exportState}
		if p.cycles > 0 { // or it is waiting to be restarted
			exports = append(exports, p.exportCgroup, p.exportProgram, p.exportAgent)
		}
		for _, export := range exports {
			e := &exporter{labels: slices.Clone(common)}
			export(e)
			all = append(all, e.series...)
		}
	}
	return all
}

func (p *pod) exportCgroup(e *exporter) {
	e.labels = append(e.labels, "namespace", p.Namespace, "pod", p.name)
	e.add("container_memory_working_set_bytes", func() float64 { return p.workingSet() + 64*MiB }) // the whole pod's, with a volume in memory
	e.labels = append(e.labels, "container", "app", "id", fmt.Sprint("/kubepods/", p.name, "/", p.started.Unix()))
	e.add("container_memory_working_set_bytes", p.workingSet)
	e.add("container_memory_rss", func() float64 { return p.held + p.Outside })
	e.add("container_cpu_usage_seconds_total", at(&p.cpu))
	if p.CPULimit > 0 {
		e.add("container_cpu_cfs_periods_total", at(&p.periods))
		e.add("container_cpu_cfs_throttled_periods_total", func() float64 { return math.Floor(p.throttled) })
	}
}

func (p *pod) exportState(e *exporter) {
	kind, isFirst := cmp.Or(p.Kind, "Deployment"), p == p.pods[0]
	if isFirst {
		e.constant("kube_node_status_allocatable", nodeCPUs, "node", p.Namespace+p.Name, "resource", "cpu")
		e.constant("kube_node_status_allocatable", 64<<30, "node", p.Namespace+p.Name, "resource", "memory")
	}
	e.labels = append(e.labels, "namespace", p.Namespace)
	if isFirst && p.Autoscaled != "" {
		e.constant("kube_horizontalpodautoscaler_info", 1, "horizontalpodautoscaler", p.Name, "scaletargetref_kind", kind, "scaletargetref_name", p.Name)
		e.constant("kube_horizontalpodautoscaler_spec_target_metric", 70, "horizontalpodautoscaler", p.Name, "metric_name", p.Autoscaled, "metric_target_type", "utilization")
	}
	owner := []string{"owner_is_controller", "true", "owner_kind", kind, "owner_name", p.Name}
	if between, ok := map[string][3]string{"Deployment": {"ReplicaSet", "kube_replicaset_owner", "replicaset"}, "CronJob": {"Job", "kube_job_owner", "job_name"}}[kind]; ok {
		if isFirst {
			e.constant(between[1], 1, append(owner, between[2], p.owner)...)
		}
		owner = []string{"owner_is_controller", "true", "owner_kind", between[0], "owner_name", p.owner}
	}
	e.labels = append(e.labels, "pod", p.name, "uid", fmt.Sprint(p.name, "/", p.generation))
	e.constant("kube_pod_owner", 1, owner...)
	e.constant("kube_pod_created", float64(p.created.Unix()))
	e.labels = append(e.labels, "container", "app")
	for _, r := range []struct {
		side, resource string
		value          float64
	}{{"requests", "cpu", p.CPURequest}, {"limits", "cpu", p.CPULimit}, {"requests", "memory", p.MemoryRequest}, {"limits", "memory", p.MemoryLimit}} {
		if r.value > 0 {
			e.constant("kube_pod_container_resource_"+r.side, r.value, "resource", r.resource)
		}
	}
	e.constant("kube_pod_container_status_restarts_total", float64(p.restarts))
	if p.restarts > 0 {
		e.constant("kube_pod_container_status_last_terminated_reason", 1, "reason", "OOMKilled")
	}
}

func (p *pod) exportProgram(e *exporter) {
	if p.Client == NotGo {
		return
	}
	if p.Client == OpenTelemetry {
		e.labels = append(e.labels, "namespace", "telemetry", "pod", "collector-0", "container", "collector", "k8s_namespace_name", p.Namespace, "k8s_pod_name", p.name)
		e.add("go_memory_gc_goal_bytes", p.goal)
		e.add("go_memory_used_bytes", func() float64 { return p.held - stacks }, "go_memory_type", "other")
		e.constant("go_memory_used_bytes", stacks, "go_memory_type", "stack")
		e.add("go_memory_allocated_bytes_total", at(&p.allocated))
		e.add("go_config_gogc_percent", at(&p.gogc))
		e.add("go_processor_limit", p.procs)
		if p.GOMEMLIMIT > 0 {
			e.add("go_memory_limit_bytes", p.gomemlimit)
		}
		return
	}
	if e.labels = append(e.labels, "namespace", p.Namespace, "pod", p.name); !p.HasNoContainerLabel {
		e.labels = append(e.labels, "container", "app")
	}
	e.add("go_memstats_next_gc_bytes", p.goal)
	e.add("go_memstats_heap_alloc_bytes", func() float64 {
		if p.isSweeping { // the cycle has been counted, and its garbage is not yet freed
			return p.goal()
		}
		return p.heap
	})
	e.add("go_memstats_alloc_bytes_total", at(&p.allocated))
	e.add("go_memstats_sys_bytes", at(&p.reserved))
	e.add("go_memstats_heap_released_bytes", func() float64 { return p.reserved - p.held })
	e.constant("go_memstats_stack_inuse_bytes", stacks)
	e.add("go_gc_duration_seconds_count", at(&p.cycles))
	if p.Client != Old {
		e.add("go_sched_gomaxprocs_threads", p.procs)
		e.add("go_gc_gomemlimit_bytes", p.gomemlimit)
		e.add("go_gc_gogc_percent", func() float64 { return float64(uint64(int64(p.gogc))) })
	}
	if p.Client == Fitprocs {
		p.exportLibrary(e)
	}
}

func (p *pod) exportLibrary(e *exporter) {
	e.constant("fitprocs_info", 1, "mode", "follow")
	for setting, value := range map[string]float64{"gomaxprocs": p.GOMAXPROCS, "gomemlimit": p.GOMEMLIMIT} {
		e.constant("fitprocs_set_by", 1, "setting", setting, "owner", map[bool]string{true: "environment", false: "fitprocs"}[value > 0])
	}
	if p.budget() > 0 {
		e.add("fitprocs_heap_budget_bytes", p.budget)
	}
	if p.Holdout == 0 {
		return
	}
	e.constant("fitprocs_holdout_info", 1, "arm", map[bool]string{true: "holdout", false: "treated"}[p.isHeldOut])
	e.add("http_requests_total", at(&p.requests), "code", "200")
	// In the holdout, 1 request in 50 meets a collection.
	slow := map[bool]float64{true: 0.02, false: 0.005}[p.isHeldOut] / p.speed
	for bound, share := range map[string]float64{"0.005": 1 - slow, "0.05": 1, "+Inf": 1} {
		e.add("http_request_duration_seconds_bucket", func() float64 { return share * p.requests }, "le", bound)
	}
}

func (p *pod) exportAgent(e *exporter) {
	if p.HasAgent {
		e.labels = append(e.labels, "namespace", p.Namespace, "pod", p.name, "container", "app", "program", p.Name)
		e.add("fitprocs_doctor_gogc", at(&p.gogc))
		e.add("fitprocs_doctor_gc_live_bytes", at(&p.marked))
	}
}
