package history

import (
	"regexp"
	"slices"
	"strings"
)

// A family is the metrics of one exporter, which all name a pod by the same labels.
type family struct {
	// anchors are metrics of which every pod that the exporter knows has one.
	anchors []string
	// matchers go into each of its selectors.
	matchers []string
	// stretch is the most steps to ask for at once, or 0 for all.
	stretch int
	sources []source
}

// A source is one way to get a figure. Where several work, the highest value counts.
// In a query, $step stands for the length of a step, and $window for a few scrapes. A rate sees
// nothing before its first sample, so its range is one scrape longer: $step+cadvisor, for example.
type source struct {
	figure Figure
	query  string
}

func (s source) isOfPresent() bool { return s.figure >= CPURequestNow }

var metricName = regexp.MustCompile(`([\w:]+)\{`)

func metricsIn(query string) (names []string) {
	for _, m := range metricName.FindAllStringSubmatch(query, -1) {
		names = append(names, m[1])
	}
	return names
}

// selector takes a metric's name, with or without matchers of its own.
func selector(metric string) string {
	name, own, _ := strings.Cut(strings.TrimSuffix(metric, "}"), "{")
	if own = strings.Trim(own, ", "); own != "" {
		own += ","
	}
	return name + "{" + own + "$match}"
}

func overStep(function, metric string) string { return function + "(" + selector(metric) + "[$step])" }
func highest(metric string) string            { return overStep("max_over_time", metric) }
func lowest(metric string) string             { return overStep("min_over_time", metric) }
func rate(metric string) string               { return "rate(" + selector(metric) + "[$step+program])" }

// cgroupRate adds up a container's runs, each of which has a cgroup and series of its own,
// but not the copies of a run that is scraped twice.
func cgroupRate(metric string) string {
	return "sum by ($by) (max by ($by, id, name) (rate(" + selector(metric) + "[$step+cadvisor])))"
}

const (
	workingSetMetric = "container_memory_working_set_bytes"
	cpuMetric        = "container_cpu_usage_seconds_total"
	goalMetric       = "go_memstats_next_gc_bytes"
	otelGoalMetric   = "go_memory_gc_goal_bytes"
	podOwnerMetric   = "kube_pod_owner"
	limitsMetric     = "kube_pod_container_resource_limits"
	requestsMetric   = "kube_pod_container_resource_requests"
	restartsMetric   = "kube_pod_container_status_restarts_total"
	autoscalerMetric = "kube_horizontalpodautoscaler_info"
	targetMetric     = "kube_horizontalpodautoscaler_spec_target_metric"
	nodeMetric       = "kube_node_status_allocatable"
)

var cadvisor = family{
	anchors: []string{workingSetMetric},
	// The other series are of the whole pod, and of the container that holds its network.
	matchers: []string{`container!=""`, `container!="POD"`},
	// Each run of a container has series of its own, so one that keeps crashing has thousands.
	// Prometheus visits every series of a query at every step.
	stretch: 42,
	sources: []source{
		{WorkingSet, highest(workingSetMetric)},
		{Anonymous, highest("container_memory_rss")},
		{Coverage, overStep("count_over_time", workingSetMetric) + " / $scrapes"},
		{CPU, cgroupRate(cpuMetric)},
		{PeakCPU, "max_over_time(rate(" + selector(cpuMetric) + "[$window+cadvisor])[$step:$window])"},
		{EarliestCPU, lowest(cpuMetric)},
		{Throttled, cgroupRate("container_cpu_cfs_throttled_periods_total") + " / (" + cgroupRate("container_cpu_cfs_periods_total") + " > 0)"},
	},
}

var stateMetrics = family{
	anchors: []string{podOwnerMetric},
	sources: slices.Concat(containerState("kube_pod_container"), containerState("kube_pod_init_container"), []source{
		{IsInit, highest("kube_pod_init_container_info")},
		{Exists, selector(podOwnerMetric)},
		{Created, selector("kube_pod_created")},
	}),
}

func containerState(prefix string) []source {
	limit := func(resource string) string { return prefix + `_resource_limits{resource="` + resource + `"}` }
	request := func(resource string) string { return prefix + `_resource_requests{resource="` + resource + `"}` }
	return []source{
		{CPULimit, highest(limit("cpu"))},
		{MemoryLimit, highest(limit("memory"))},
		{Restarts, highest(prefix + "_status_restarts_total")},
		{EndedByKill, highest(prefix+`_status_last_terminated_reason{reason="OOMKilled"}`) + " > 0"},
		{EndedByKill, highest(prefix+`_status_terminated_reason{reason="OOMKilled"}`) + " > 0"}, // and not restarted
		{EndedOtherwise, highest(prefix+`_status_last_terminated_reason{reason!="OOMKilled"}`) + " > 0"},
		{CPULimitNow, selector(limit("cpu"))},
		{MemoryLimitNow, selector(limit("memory"))},
		{CPURequestNow, selector(request("cpu"))},
		{MemoryRequestNow, selector(request("memory"))},
	}
}

// goSettings reads the present values too. A StatefulSet's pod keeps its name, so its last
// step may have both the old values and the new.
func goSettings(procs, memory, gogc string) []source {
	return []source{
		{GOMAXPROCS, highest(procs)}, {GOMAXPROCSNow, selector(procs)},
		{GOMEMLIMIT, highest(memory)}, {GOMEMLIMITNow, selector(memory)},
		{GOGC, lowest(gogc)},
	}
}

func setBy(setting, owner string) string {
	return highest(`fitprocs_set_by{setting="` + setting + `",owner="` + owner + `"}`)
}

var program = family{
	anchors: []string{goalMetric, otelGoalMetric},
	sources: slices.Concat([]source{
		// client_golang, of any version.
		{HeapGoal, highest(goalMetric)},
		{HeapLow, lowest("go_memstats_heap_alloc_bytes")},
		{Held, highest("go_memstats_sys_bytes") + " - " + lowest("go_memstats_heap_released_bytes")},
		{HighWater, highest("go_memstats_sys_bytes")},
		{Stacks, highest("go_memstats_stack_inuse_bytes")},
		{Resident, highest("process_resident_memory_bytes")},
		{Allocation, rate("go_memstats_alloc_bytes_total")},
		{PredatesGOMEMLIMIT, highest(`go_info{version=~"go1[.]([0-9]|1[0-8])([^0-9].*)?"}`)},
		// Where the program has turned on all of the runtime's metrics.
		{Live, highest("go_gc_heap_live_bytes")},
		{CollectorCPU, rate("go_cpu_classes_gc_total_cpu_seconds_total") + " - " + rate("go_cpu_classes_gc_mark_idle_cpu_seconds_total")},

		// OpenTelemetry.
		{HeapGoal, highest(otelGoalMetric)},
		{Held, "sum without (go_memory_type) (" + highest("go_memory_used_bytes") + ")"},
		{Stacks, highest(`go_memory_used_bytes{go_memory_type="stack"}`)},
		{Allocation, rate("go_memory_allocated_bytes_total")},

		// Our library's. Its throttling includes that of a limit on the whole pod.
		{Throttled, rate("fitprocs_cpu_throttled_periods_total") + " / (" + rate("fitprocs_cpu_periods_total") + " > 0)"},
		{InHoldout, highest(`fitprocs_holdout_info{arm="holdout"}`)},
		{InTreated, highest(`fitprocs_holdout_info{arm="treated"}`)},
		{HasImport, highest(`fitprocs_info{mode=~"follow|adaptive"}`)},
		{HeapBudget, highest("fitprocs_heap_budget_bytes")},
		{ProcsFromEnv, setBy("gomaxprocs", "environment")},
		{ProcsFromProgram, setBy("gomaxprocs", "program")},
		{MemoryFromEnv, setBy("gomemlimit", "environment")},
		{MemoryFromProgram, setBy("gomemlimit", "program")},
	},
		goSettings("go_sched_gomaxprocs_threads", "go_gc_gomemlimit_bytes", "go_gc_gogc_percent"), // client_golang 1.20
		goSettings("go_processor_limit", "go_memory_limit_bytes", "go_config_gogc_percent"),       // OpenTelemetry
		goSettings("process_gomaxprocs", "fitprocs_gomemlimit_bytes", "fitprocs_gogc"),
	),
}

// agent is fitprocs serve, which reads from outside what an old client_golang leaves out.
var agent = family{
	anchors: []string{"fitprocs_doctor_gogc"},
	sources: slices.Concat([]source{
		{Live, highest("fitprocs_doctor_gc_live_bytes")},
		{CollectorShare, overStep("avg_over_time", "fitprocs_doctor_gc_cpu_ratio")},
	}, goSettings(`fitprocs_doctor_gomaxprocs{how="measured"}`, `fitprocs_doctor_gomemlimit_bytes{how="measured"}`, "fitprocs_doctor_gogc")),
}

var families = []*family{&cadvisor, &stateMetrics, &program, &agent}

// expected lists what advice is poorer without. Any one of an entry's metrics will do.
var expected = []struct {
	metrics  []string
	exporter string
	wouldAdd string
}{
	{[]string{workingSetMetric}, "the kubelet's cAdvisor", "each container's memory, without which nothing is cut"},
	{[]string{"container_memory_rss"}, "the kubelet's cAdvisor", "memory outside Go's heap, apart from cached files"},
	{[]string{cpuMetric}, "the kubelet's cAdvisor", "the use of CPU, without which nothing is cut"},
	{[]string{"container_cpu_cfs_throttled_periods_total"}, "the kubelet's cAdvisor", "throttling, without which nothing that has a CPU limit is cut"},
	{[]string{podOwnerMetric}, "kube-state-metrics", "the workload of each pod, without which there is no advice"},
	{[]string{"kube_replicaset_owner"}, "kube-state-metrics", "the Deployment of each pod, and so its patch"},
	{[]string{requestsMetric}, "kube-state-metrics", "today's requests, without which there is no advice"},
	{[]string{limitsMetric}, "kube-state-metrics", "today's limits, if any container has one"},
	{[]string{restartsMetric}, "kube-state-metrics", "restarts and kills, without which nothing is cut"},
	{[]string{autoscalerMetric}, "kube-state-metrics", "the autoscalers that go by a request, if there are any"},
	{[]string{targetMetric}, "kube-state-metrics", "the autoscalers that go by a request, if there are any"},
	{[]string{nodeMetric}, "kube-state-metrics", "the size of the nodes, which a request must fit"},
	{[]string{"go_memstats_sys_bytes", "go_memory_used_bytes"}, "the programs", "what Go holds, without which nothing is cut"},
	{[]string{"go_memstats_heap_released_bytes", "go_memory_used_bytes"}, "the programs", "what Go holds, without which nothing is cut"},
	{[]string{"go_memstats_alloc_bytes_total", "go_memory_allocated_bytes_total"}, "the programs", "the CPU that a smaller heap would cost"},
	{[]string{"go_gc_duration_seconds_count", "go_gc_heap_live_bytes", "fitprocs_doctor_gc_live_bytes"}, "the programs", "the live heap of a program that fills its GOMEMLIMIT"},
	{[]string{"go_gc_gogc_percent", "go_config_gogc_percent", "fitprocs_gogc", "fitprocs_doctor_gogc"}, "client_golang 1.20 or later", "today's GOMAXPROCS, GOMEMLIMIT and GOGC"},
}

func missingFrom(names map[string]bool) []Missing {
	missing := []Missing{}
	for _, e := range expected {
		if !slices.ContainsFunc(e.metrics, func(name string) bool { return names[name] }) {
			missing = append(missing, Missing{e.metrics[0] + ", from " + e.exporter, e.wouldAdd})
		}
	}
	return slices.CompactFunc(missing, func(a, b Missing) bool { return a.WouldAdd == b.WouldAdd })
}
