// Package metrics defines the library's metrics in one table, which fitprom and fitotel
// both export. Those two modules are tagged together with this one.
package metrics

import (
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/fitprocs/fitprocs"
)

// The units that Prometheus spells out in a name.
const (
	seconds = "s"
	bytes   = "By"
)

// Metric describes one metric, and reads it from a status.
type Metric struct {
	Name    string // as OpenTelemetry spells it
	Unit    string // in UCUM notation, as OpenTelemetry expects
	Help    string
	Counter bool // false for a gauge
	Labels  []string
	// Read returns no point where the metric does not apply.
	Read func(*fitprocs.Status) []Point
}

// Point is a value, with a value for each of its metric's labels.
type Point struct {
	Value  float64
	Labels []string
}

// PrometheusName translates the name as OpenTelemetry's exporters do, so that
// one set of alert rules serves both adapters.
func (m Metric) PrometheusName() string {
	name := strings.ReplaceAll(m.Name, ".", "_")
	switch m.Unit {
	case seconds:
		name += "_seconds"
	case bytes:
		name += "_bytes"
	}
	if m.Counter {
		name += "_total"
	}
	return name
}

// noTuner is the mode that is reported while no Tuner is running.
const noTuner fitprocs.Mode = "none"

// Snapshot returns the running Tuner's status. With no Tuner, it holds only the
// runtime's GOMAXPROCS and GOMEMLIMIT.
func Snapshot() *fitprocs.Status {
	if tuner := fitprocs.Current(); tuner != nil {
		status := tuner.Status()
		return &status
	}
	status := fitprocs.Status{Mode: noTuner}
	status.Procs.Value, status.Memory.Value = runtime.GOMAXPROCS(0), debug.SetMemoryLimit(-1)
	return &status
}
