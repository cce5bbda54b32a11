package advise

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

// WriteCSV prints a row for each container. What JSON has as null is empty.
func (r *Report) WriteCSV(out io.Writer) error {
	records := [][]string{nil}
	for _, column := range new(Workload).columns() {
		records[0] = append(records[0], column[0])
	}
	for _, w := range r.Workloads {
		var record []string
		for _, column := range w.columns() {
			record = append(record, column[1])
		}
		records = append(records, record)
	}
	return csv.NewWriter(out).WriteAll(records)
}

func number[T int | int64 | float64](v *T) string {
	return textOf(v, func(v T) string { return strconv.FormatFloat(float64(v), 'f', -1, 64) })
}

// columns returns each column's name and value. Scripts depend on them: add new ones at the end.
func (w *Workload) columns() [][2]string {
	var codes []string
	for _, f := range w.Findings {
		codes = append(codes, f.Code)
	}
	columns := [][2]string{
		{"cluster", cli.CSVText(w.Cluster)}, {"namespace", cli.CSVText(w.Namespace)}, {"kind", cli.CSVText(w.Kind)},
		{"name", cli.CSVText(w.Name)}, {"container", cli.CSVText(w.Container)}, {"pods", number(&w.Pods)},
	}
	for _, side := range []struct {
		prefix string
		Settings
	}{{"now_", w.Now}, {"advice_", w.Advice}} {
		columns = append(columns, [][2]string{
			{side.prefix + "cpu_request", number(side.CPURequest)}, {side.prefix + "cpu_limit", number(side.CPULimit)},
			{side.prefix + "memory_request_bytes", number(side.MemoryRequest)}, {side.prefix + "memory_limit_bytes", number(side.MemoryLimit)},
			{side.prefix + "gomaxprocs", number(side.GOMAXPROCS)}, {side.prefix + "gomemlimit_bytes", number(side.GOMEMLIMIT)},
		}...)
	}
	return append(columns, [][2]string{
		{"working_set_bytes", number(w.Use.WorkingSet)}, {"live_bytes", number(w.Use.Live)}, {"garbage_bytes", number(w.Use.Garbage)},
		{"outside_bytes", number(w.Use.Outside)}, {"allocated_bytes_per_second", number(w.Use.Allocation)},
		{"cpu_p95", number(w.Use.CPU)}, {"cpu_peak", number(w.Use.PeakCPU)},
		{"frees_cpus", number(&w.Frees.CPUs)}, {"frees_memory_bytes", number(&w.Frees.Bytes)}, {"extra_collector_cpus", number(&w.Frees.CollectorCPUs)},
		{"heap_budget_cpu_share", textOf(w.BudgetGain, func(g BudgetGain) string { return number(&g.CPUShare) })},
		{"severity", string(w.worst())}, {"findings", strings.Join(codes, " ")},
	}...)
}
