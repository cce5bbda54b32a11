package serve

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/internal/apirecord"
	"github.com/fitprocs/fitprocs/internal/limits"
)

func TestAPIMetrics(t *testing.T) {
	// A process that has every series.
	p := process("api", 2, doctor.Finding{Code: "throttled", Severity: doctor.Warning})
	p.Memory = doctor.MemoryLimit{State: limits.Limited, Bytes: 1 << 30}
	p.GOMEMLIMIT = &doctor.SoftLimit{Bytes: &p.Memory.Bytes}
	p.Sample.Waiting, p.Collector, p.BudgetGain, p.History = new(0.0), &doctor.Collector{}, &doctor.BudgetGain{}, &doctor.History{}
	e := &Exporter{MaxGroups: 1, Scan: func(context.Context) (*doctor.Report, error) {
		return &doctor.Report{Processes: []*doctor.Process{p}}, nil
	}}
	e.scanOnce(t.Context())
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(e.collect))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, family := range families {
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		lines = append(lines, fmt.Sprintf("%s %s %v", family.GetName(), strings.ToLower(family.GetType().String()), labels))
	}
	apirecord.Check(t, "metrics-serve", lines)
}
