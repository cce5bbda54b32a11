package serve

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/internal/limits"
)

const prefix = "fitprocs_doctor_"

// A group is the processes of one program in one container or service. It has
// no PID among its labels, so restarts and forks make no new series.
var groupLabels = []string{"namespace", "pod", "container", "unit", "program"}

type groupKey [5]string

func keyOf(p *doctor.Process) groupKey {
	return groupKey{p.Namespace, cmp.Or(p.Pod, p.PodUID), cmp.Or(p.Container, p.ShortID()), p.Unit, p.Program}
}

func groupDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, append(labels, groupLabels...), nil)
}

var (
	processesDesc = groupDesc("processes", "Go processes in the group. A group is one program in one container or service, and the other series describe its worst process.")
	infoDesc      = groupDesc("info", "The Go version, and what set GOMAXPROCS.", "go_version", "set_by")
	procsDesc     = groupDesc("gomaxprocs", "GOMAXPROCS, the number of threads that run Go code at once.", "how")
	fitDesc       = groupDesc("gomaxprocs_fit", "The GOMAXPROCS that fits the CPU limit, or the usable CPUs if there is no limit.")
	softLimitDesc = groupDesc("gomemlimit_bytes", "GOMEMLIMIT, the memory use that Go's garbage collector tries to stay under; absent if it is not set.", "how")
	gogcDesc      = groupDesc("gogc", "GOGC, or -1 for off; absent if the process's memory cannot be read.")
	budgetDesc    = groupDesc("heap_budget_bytes", "The heap budget: how far fitprocs may let the heap grow to save CPU, or 0 for no budget; absent if the process's memory cannot be read.")
	quotaDesc     = groupDesc("cpu_quota_cores", "The CPU limit that applies, in CPUs; absent if there is none.")
	memoryDesc    = groupDesc("memory_limit_bytes", "The memory limit that applies; absent if there is none.")
	rssDesc       = groupDesc("resident_memory_bytes", "Resident memory.")
	threadsDesc   = groupDesc("threads", "Operating-system threads.")
	usageDesc     = groupDesc("cpu_usage_cores", "CPUs used, on average, during the last sample.")
	throttledDesc = groupDesc("throttled_ratio", "The share of periods in the last sample in which the process was throttled.")
	waitingDesc   = groupDesc("waiting_seconds_per_second", "How long threads were ready to run and did not, during the last sample.")
	gcShareDesc   = groupDesc("gc_cpu_ratio", "The share of CPU time that the garbage collector took during the last sample; absent if that cannot be read.")
	gcLiveDesc    = groupDesc("gc_live_bytes", "The heap that the last garbage collection found in use; absent if that cannot be read.")
	gcCyclesDesc  = groupDesc("gc_cycles_per_second", "Garbage collections a second during the last sample; absent if that cannot be read.")
	gainDesc      = groupDesc("heap_budget_gain_ratio", "The share of CPU time that the default heap budget would save, as an estimate; absent if the garbage collector cannot be read.")
	peakDesc      = groupDesc("peak_memory_bytes", "The most resident memory since the process started, less the files that it maps.")
	killsDesc     = groupDesc("oom_kills", "Kills for lack of memory in the container or service that the kernel still has on record.")
	worthCPUDesc  = groupDesc("fix_worth_cores", "The CPUs that the fixes for all of the group's processes could save or put to use.")
	worthWaitDesc = groupDesc("fix_worth_waiting_seconds_per_second", "The most throttling and waiting for a CPU that those fixes would end.")
	findingDesc   = groupDesc("finding", "Processes in the group that have this finding; absent if none has it.", "code", "severity")

	droppedDesc    = prometheus.NewDesc(prefix+"groups_dropped", "Groups that are not exported because of --max-groups. The healthiest are left out first.", nil, nil)
	unreadableDesc = prometheus.NewDesc(prefix+"unreadable_processes", "Processes that the last scan could not read, and that may be Go programs.", nil, nil)
)

type findingKey struct{ code, severity string }

type group struct {
	worst    *doctor.Process
	count    int
	worth    doctor.Worth
	findings map[findingKey]int
}

// toMetrics turns a report, which is sorted worst first, into the series of at
// most maxGroups groups.
func toMetrics(report *doctor.Report, maxGroups int) []prometheus.Metric {
	groups, dropped := map[groupKey]*group{}, map[groupKey]bool{}
	for _, p := range report.Processes {
		if p.GOMAXPROCS == nil {
			continue
		}
		key := keyOf(p)
		if groups[key] == nil {
			if len(groups) == maxGroups {
				dropped[key] = true
				continue
			}
			groups[key] = &group{worst: p, findings: map[findingKey]int{}}
		}
		groups[key].count++
		groups[key].worth = groups[key].worth.Plus(doctor.WorthOf(p.Findings))
		for _, f := range p.Findings {
			groups[key].findings[findingKey{f.Code, string(f.Severity)}]++
		}
	}
	metrics := []prometheus.Metric{
		gauge(droppedDesc, float64(len(dropped))),
		gauge(unreadableDesc, float64(report.Unreadable)),
	}
	for key, g := range groups {
		metrics = g.appendTo(metrics, key)
	}
	return metrics
}

func (g *group) appendTo(metrics []prometheus.Metric, key groupKey) []prometheus.Metric {
	add := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics = append(metrics, gauge(desc, value, append(labels, key[:]...)...))
	}
	p := g.worst
	add(processesDesc, float64(g.count))
	add(infoDesc, 1, p.GoVersion, string(p.GOMAXPROCS.SetBy))
	add(procsDesc, float64(p.GOMAXPROCS.Value), string(p.GOMAXPROCS.How))
	add(threadsDesc, float64(p.Threads))
	add(rssDesc, float64(p.RSS))
	add(worthCPUDesc, g.worth.CPUs)
	add(worthWaitDesc, g.worth.Waiting)
	if p.GOMAXPROCS.Fit > 0 {
		add(fitDesc, float64(p.GOMAXPROCS.Fit))
	}
	if p.GOMEMLIMIT != nil && p.GOMEMLIMIT.Bytes != nil {
		add(softLimitDesc, float64(*p.GOMEMLIMIT.Bytes), string(p.GOMEMLIMIT.How))
	}
	if p.GOGC != nil {
		add(gogcDesc, float64(p.GOGC.Value))
	}
	if p.HeapBudget != nil {
		add(budgetDesc, float64(*p.HeapBudget))
	}
	if p.CPU.State == limits.Limited {
		add(quotaDesc, p.CPU.Cores)
	}
	if p.Memory.State == limits.Limited {
		add(memoryDesc, float64(p.Memory.Bytes))
	}
	if p.Sample != nil {
		add(usageDesc, p.Sample.Cores)
	}
	if t := p.Throttling(); t != nil {
		add(throttledDesc, t.Ratio())
	}
	if p.Sample != nil && p.Sample.Waiting != nil {
		add(waitingDesc, *p.Sample.Waiting)
	}
	if c := p.Collector; c != nil {
		add(gcShareDesc, c.CPUShare)
		add(gcLiveDesc, float64(c.LiveBytes))
		add(gcCyclesDesc, c.CyclesPerSecond)
	}
	if p.BudgetGain != nil {
		add(gainDesc, p.BudgetGain.CPUShare)
	}
	if p.History != nil {
		add(peakDesc, float64(p.History.PeakBytes))
		add(killsDesc, float64(p.History.Kills))
	}
	for f, count := range g.findings {
		add(findingDesc, float64(count), f.code, f.severity)
	}
	return metrics
}

// gauge cannot panic: every string in a report is valid UTF-8.
func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}
