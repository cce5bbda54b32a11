// Package fitotel exports OpenTelemetry metrics for fitprocs: GOMAXPROCS and GOMEMLIMIT,
// the CPU and memory limits that they come from, and how often the process is throttled.
//
//	import _ "github.com/fitprocs/fitprocs/auto"
//
//	registration, err := fitotel.Register(otel.GetMeterProvider())
//
// The file docs/reference/metrics.md in the repository lists the metrics.
package fitotel

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/fitprocs/fitprocs/internal/metrics"
)

const scope = "github.com/fitprocs/fitprocs/fitotel"

// Register adds the instruments to provider, until the result is unregistered. Each time
// metrics are collected, they report on the Tuner that is running then, so Register may
// be called before or after fitprocs starts. It does not start fitprocs. With no Tuner
// running, they report only the runtime's GOMAXPROCS and GOMEMLIMIT.
func Register(provider metric.MeterProvider) (metric.Registration, error) {
	meter := provider.Meter(scope)
	instruments := make([]metric.Float64Observable, len(metrics.Table))
	observables := make([]metric.Observable, len(metrics.Table))
	for i, m := range metrics.Table {
		instrument, err := newInstrument(meter, m)
		if err != nil {
			return nil, fmt.Errorf("fitotel: cannot make the instrument %s: %w", m.Name, err)
		}
		instruments[i], observables[i] = instrument, instrument
	}
	return meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		status := metrics.Snapshot()
		for i, m := range metrics.Table {
			for _, point := range m.Read(status) {
				observer.ObserveFloat64(instruments[i], point.Value, attributes(m.Labels, point.Labels))
			}
		}
		return nil
	}, observables...)
}

func newInstrument(meter metric.Meter, m metrics.Metric) (metric.Float64Observable, error) {
	unit, help := metric.WithUnit(m.Unit), metric.WithDescription(m.Help)
	if m.Counter {
		return meter.Float64ObservableCounter(m.Name, unit, help)
	}
	return meter.Float64ObservableGauge(m.Name, unit, help)
}

func attributes(keys, values []string) metric.ObserveOption {
	pairs := make([]attribute.KeyValue, len(keys))
	for i, key := range keys {
		pairs[i] = attribute.String(key, values[i])
	}
	return metric.WithAttributes(pairs...)
}
