package report

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"strconv"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// runsCSV has a row for each run. A figure that was not measured is empty.
func runsCSV(r *results.Results) ([]byte, error) {
	candidates, rates := map[string]results.Candidate{}, map[string]float64{}
	for _, c := range r.Plan.Candidates {
		c.CPUs, c.MemoryBytes = r.Plan.Limits(c)
		candidates[c.Name] = c
	}
	for _, l := range r.Plan.Loads {
		rates[l.Name] = l.Rate
	}
	var header []string
	for _, f := range csvFields(results.Run{}, results.Candidate{}, 0) {
		header = append(header, f.Name)
	}
	records := [][]string{header}
	add := func(run results.Run, rate float64) {
		var record []string
		for _, f := range csvFields(run, candidates[run.Candidate], rate) {
			record = append(record, f.Value)
		}
		records = append(records, record)
	}
	for _, run := range r.Runs {
		add(run, rates[run.Load])
	}
	for _, above := range r.RateRuns {
		above.Run.Load = results.RateName(above.Rate)
		add(above.Run, above.Rate)
	}
	var b bytes.Buffer
	err := csv.NewWriter(&b).WriteAll(records)
	return b.Bytes(), err
}

// csvFields lists the columns. Scripts depend on them: add new ones at the end.
func csvFields(run results.Run, c results.Candidate, rate float64) []field {
	var periods, throttled, throttledS, cycles string
	if t := run.Throttling; t != nil {
		periods, throttled, throttledS = csvNumber(&t.Periods), csvNumber(&t.ThrottledPeriods), csvNumber(&t.ThrottledS)
	}
	var gc results.GC
	if run.GC != nil {
		gc, cycles = *run.GC, csvNumber(&run.GC.Cycles)
	}
	live := cmp.Or(run.Live, &results.Live{})
	return []field{
		{"candidate", cli.CSVText(run.Candidate)},
		{"gomaxprocs", formatIfSet("%d", c.GOMAXPROCS)},
		{"rate", formatIfSet("%g", rate)},
		{"round", strconv.Itoa(run.Round)},
		{"rps", csvNumber(run.RPS)},
		{"p50_ms", csvNumber(run.P50Ms)},
		{"p90_ms", csvNumber(run.P90Ms)},
		{"p99_ms", csvNumber(run.P99Ms)},
		{"p999_ms", csvNumber(run.P999Ms)},
		{"errors", csvNumber(run.Errors)},
		{"load", cli.CSVText(run.Load)},
		{"requests", csvNumber(run.Requests)},
		{"timeouts", csvNumber(run.Timeouts)},
		{"max_ms", csvNumber(run.MaxMs)},
		{"elapsed_s", csvNumber(run.ElapsedS)},
		{"metric", csvNumber(run.Metric)},
		{"cpu_cores", csvNumber(run.CPUCores)},
		{"periods", periods},
		{"throttled_periods", throttled},
		{"throttled_s", throttledS},
		{"peak_memory_bytes", csvNumber(run.PeakMemoryBytes)},
		{"threads", csvNumber(run.Threads)},
		{"gc_cycles", cycles},
		{"gc_cycle_p50_ms", csvNumber(gc.CycleP50Ms)},
		{"gc_cycle_max_ms", csvNumber(gc.CycleMaxMs)},
		{"gc_pause_p50_ms", csvNumber(gc.PauseP50Ms)},
		{"gc_pause_max_ms", csvNumber(gc.PauseMaxMs)},
		{"gc_pause_total_ms", csvNumber(gc.PauseTotalMs)},
		{"generator_lag_ms", csvNumber(run.GeneratorLagMs)},
		{"generator_cores", csvNumber(run.GeneratorCores)},
		{"other_cores", csvNumber(run.OtherCores)},
		{"first_error", cli.CSVText(run.FirstError)},
		{"failure", cli.CSVText(run.Failure)},
		{"cpu_limit", formatIfSet("%g", c.CPUs)},
		{"memory_limit_bytes", formatIfSet("%d", c.MemoryBytes)},
		{"live_gomaxprocs", formatIfSet("%d", live.GOMAXPROCS)},
		{"live_gomemlimit", cli.CSVText(live.GOMEMLIMIT)},
		{"live_gogc", cli.CSVText(live.GOGC)},
		{"redirects", formatIfSet("%d", run.Redirects)},
	}
}

func csvNumber[T int | int64 | float64](v *T) string {
	if v == nil {
		return ""
	}
	return strconv.FormatFloat(float64(*v), 'f', -1, 64)
}
