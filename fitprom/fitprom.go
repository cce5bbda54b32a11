// Package fitprom exports Prometheus metrics for fitprocs: GOMAXPROCS and GOMEMLIMIT,
// the CPU and memory limits that they come from, and how often the process is throttled.
//
//	import _ "github.com/fitprocs/fitprocs/auto"
//
//	prometheus.MustRegister(fitprom.NewCollector())
//
// In the repository, docs/reference/metrics.md lists the metrics and deploy/library-alerts.yml has
// alert rules for them.
package fitprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fitprocs/fitprocs/internal/metrics"
)

// NewCollector returns a Prometheus collector. At each scrape it reports on the Tuner
// that is running then, so it may be registered before or after fitprocs starts. It does
// not start fitprocs. With no Tuner running, it reports only the runtime's GOMAXPROCS
// and GOMEMLIMIT.
func NewCollector() prometheus.Collector {
	c := make(collector, len(metrics.Table))
	for i, m := range metrics.Table {
		c[i] = family{m, prometheus.NewDesc(m.PrometheusName(), m.Help, m.Labels, nil), prometheus.GaugeValue}
		if m.Counter {
			c[i].kind = prometheus.CounterValue
		}
	}
	return &c
}

type collector []family

type family struct {
	metrics.Metric
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, f := range *c {
		out <- f.desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	status := metrics.Snapshot()
	for _, f := range *c {
		for _, point := range f.Read(status) {
			metric, err := prometheus.NewConstMetric(f.desc, f.kind, point.Value, point.Labels...)
			if err != nil {
				metric = prometheus.NewInvalidMetric(f.desc, err)
			}
			out <- metric
		}
	}
}
