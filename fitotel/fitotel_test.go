package fitotel_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/fitotel"
)

// collect returns each point's value under its kind, name, unit and attributes.
func collect(t *testing.T, reader sdk.Reader) map[string]float64 {
	t.Helper()
	var collected metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &collected); err != nil {
		t.Fatal(err)
	}
	values := map[string]float64{}
	add := func(kind string, m metricdata.Metrics, points []metricdata.DataPoint[float64]) {
		for _, p := range points {
			values[fmt.Sprintf("%s %s[%s]%s", kind, m.Name, m.Unit, p.Attributes.Encoded(attribute.DefaultEncoder()))] = p.Value
		}
	}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			if gauge, ok := m.Data.(metricdata.Gauge[float64]); ok {
				add("gauge", m, gauge.DataPoints)
			} else if sum, ok := m.Data.(metricdata.Sum[float64]); ok && sum.IsMonotonic {
				add("counter", m, sum.DataPoints)
			} else {
				t.Errorf("%s is a %T", m.Name, m.Data)
			}
		}
	}
	return values
}

func TestInstrumentsReadTheCurrentTuner(t *testing.T) {
	reader := sdk.NewManualReader()
	registration, err := fitotel.Register(sdk.NewMeterProvider(sdk.WithReader(reader)))
	if err != nil {
		t.Fatal(err)
	}
	const quota = "gauge fitprocs.cpu.quota_cores[{cpu}]"
	check := func(when string, want map[string]float64) {
		got := collect(t, reader)
		for key, value := range want {
			if v, ok := got[key]; !ok || v != value {
				t.Errorf("%s: want %s = %v in %v", when, key, value, got)
			}
		}
		if got[quota] != want[quota] {
			t.Errorf("%s: the quota is %v, want %v", when, got[quota], want[quota])
		}
	}
	idle := map[string]float64{
		"gauge fitprocs.info[]mode=none":     1,
		"gauge process.gomaxprocs[{thread}]": float64(runtime.GOMAXPROCS(0)),
	}
	check("before Start", idle)

	tuner, err := fitprocs.Start(fitprocs.Config{Mode: fitprocs.ModeObserveAdaptive, CPULimit: 0.05, MemoryLimit: 100e6, MemoryRatio: 0.9})
	defer tuner.Stop()
	if err != nil {
		t.Fatal(err)
	}
	check("running", map[string]float64{
		quota: 0.05,
		"gauge fitprocs.info[]mode=observe-adaptive":             1,
		"gauge fitprocs.gomemlimit.wanted[By]":                   90e6,
		"gauge fitprocs.limit.state[]resource=cpu,state=limited": 1,
		"counter fitprocs.changes[{change}]setting=gomaxprocs":   0,
	})
	tuner.Stop()
	check("after Stop", idle)

	if err := registration.Unregister(); err != nil {
		t.Fatal(err)
	}
	if got := collect(t, reader); len(got) > 0 {
		t.Errorf("after Unregister: %v", got)
	}
}
