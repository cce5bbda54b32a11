package report

import (
	"bytes"
	"fmt"
	"regexp"

	"golang.org/x/perf/benchfmt"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// benchText has a line for each finished run, for `benchstat -col /procs`.
func benchText(r *results.Results) ([]byte, error) {
	var records []benchfmt.Record
	declared := map[string]bool{}
	config := benchConfig(r)
	loadNames, candidateNames := benchNames{}, benchNames{}
	for _, l := range analysis.Analyze(r).Loads {
		units := benchUnits(l)
		for _, u := range units {
			if !declared[u.name] {
				declared[u.name] = true
				records = append(records, u.direction())
			}
		}
		for _, c := range l.Candidates {
			name := fmt.Sprintf("Sweep/load=%s/procs=%s", loadNames.of(l.Name), candidateNames.of(c.Name))
			for _, run := range c.Runs {
				if values := benchValues(run, units); len(values) > 0 {
					records = append(records, &benchfmt.Result{Config: config, Name: benchfmt.Name(name), Iters: 1, Values: values})
				}
			}
		}
	}
	var b bytes.Buffer
	w := benchfmt.NewWriter(&b)
	for _, record := range records {
		if err := w.Write(record); err != nil {
			return nil, err
		}
	}
	return b.Bytes(), nil
}

func benchConfig(r *results.Results) []benchfmt.Config {
	var config []benchfmt.Config
	for _, f := range []field{{"goos", r.Machine.OS}, {"goarch", r.Machine.Arch}, {"cpu", r.Machine.CPUModel}, {"quota", formatIfSet("%g", r.Plan.CPUs)}} {
		if f.Value != "" {
			config = append(config, benchfmt.Config{Key: f.Name, Value: []byte(cli.Printable(f.Value)), File: true})
		}
	}
	return config
}

// A benchUnit is a figure in the base unit that benchstat expects.
type benchUnit struct {
	name    string
	figure  *analysis.Figure
	divisor float64
}

func benchUnits(l *analysis.Load) []benchUnit {
	units := []benchUnit{
		{"req/s", analysis.Throughput, 1},
		{"p50-sec", analysis.P50, 1000}, {"p90-sec", analysis.P90, 1000},
		{"p99-sec", analysis.P99, 1000}, {"p99.9-sec", analysis.P999, 1000},
	}
	if l.Kind == results.Batch {
		units = []benchUnit{{"sec/op", analysis.Elapsed, 1}}
		if l.Metric != nil {
			units = []benchUnit{{notInUnit.ReplaceAllString(l.Speed.Name, "_"), l.Speed, 1}}
		}
	}
	return append(units, benchUnit{"cpu-cores", analysis.CPU, 1})
}

func (u benchUnit) direction() *benchfmt.UnitMetadata {
	better := "lower"
	if u.figure.HigherIsBetter {
		better = "higher"
	}
	return &benchfmt.UnitMetadata{UnitMetadataKey: benchfmt.UnitMetadataKey{Unit: u.name, Key: "better"}, OrigUnit: u.name, Value: better}
}

func benchValues(run results.Run, units []benchUnit) []benchfmt.Value {
	var values []benchfmt.Value
	for _, u := range units {
		if v := u.figure.Of(run); v != nil {
			values = append(values, benchfmt.Value{Value: *v / u.divisor, Unit: u.name})
		}
	}
	return values
}

// In a benchmark's name, spaces, slashes, "=" and "-" all have meanings.
var (
	notInName = regexp.MustCompile(`[^\pL\pN.]+`)
	notInUnit = regexp.MustCompile(`[^\pL\pN./]+`)
)

// benchNames gives each name a spelling that fits a benchmark's name, and is its own.
type benchNames map[string]string

func (owners benchNames) of(name string) string {
	slug := notInName.ReplaceAllString(name, "_")
	for owners[slug] != "" && owners[slug] != name {
		slug += "_"
	}
	owners[slug] = name
	return slug
}
