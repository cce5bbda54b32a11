package metrics

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs"
)

func render(t *testing.T, s *status) string {
	var text strings.Builder
	for _, m := range Table {
		for _, p := range m.Read(s) {
			if len(p.Labels) != len(m.Labels) {
				t.Errorf("%s has the labels %q and the values %q", m.Name, m.Labels, p.Labels)
			}
			fmt.Fprintf(&text, "\n%s%v %v", m.PrometheusName(), p.Labels, p.Value)
		}
	}
	return text.String()
}

func TestEveryFieldReachesItsMetric(t *testing.T) {
	got := render(t, &status{
		Mode: fitprocs.ModeAdaptive, Arm: fitprocs.ArmTreated,
		Limits: fitprocs.Limits{
			CPU:    fitprocs.CPULimit{State: fitprocs.Limited, Cores: 1.5},
			Memory: fitprocs.MemoryLimit{State: fitprocs.Limited, Bytes: 1000},
			CPUs:   64, CPURequest: 0.25,
		},
		Procs:      fitprocs.Setting[int]{Value: 3, Wanted: 6, SetBy: fitprocs.ByFitprocs, Changes: 7},
		Memory:     fitprocs.Setting[int64]{Value: 800, Wanted: 900, SetBy: fitprocs.ByProgram, Changes: 8},
		GOGC:       fitprocs.Setting[int]{Value: 150, Wanted: 701, SetBy: fitprocs.ByEnvironment, Changes: 15},
		HeapBudget: 250,
		Throttling: fitprocs.Throttling{Periods: 100, ThrottledPeriods: 40, ThrottledTime: 2500 * time.Millisecond},
		Adaptive: fitprocs.Adaptive{Active: true, Width: 4, Narrow: 2, Wide: 5, Changes: 11,
			TimeNarrow: 12 * time.Second, TimeWide: 13 * time.Second, TimeChanging: 14 * time.Millisecond},
		ReadErrors: 9, NetworkPolls: 21, Thrashing: true,
	})
	const want = `
process_gomaxprocs[] 3
fitprocs_info[adaptive] 1
fitprocs_holdout_info[treated] 1
fitprocs_gomaxprocs_wanted[] 6
fitprocs_gomemlimit_bytes[] 800
fitprocs_gomemlimit_wanted_bytes[] 900
fitprocs_gogc[] 150
fitprocs_gogc_wanted[] 701
fitprocs_heap_budget_bytes[] 250
fitprocs_gc_thrashing[] 1
fitprocs_set_by[gomaxprocs fitprocs] 1
fitprocs_set_by[gomemlimit program] 1
fitprocs_set_by[gogc environment] 1
fitprocs_changes_total[gomaxprocs] 7
fitprocs_changes_total[gomemlimit] 8
fitprocs_changes_total[gogc] 15
fitprocs_network_polls_total[] 21
fitprocs_read_errors_total[] 9
fitprocs_limit_state[cpu limited] 1
fitprocs_limit_state[memory limited] 1
fitprocs_cpu_quota_cores[] 1.5
fitprocs_cpu_request_cores[] 0.25
fitprocs_cpu_usable_cores[] 64
fitprocs_memory_limit_bytes[] 1000
fitprocs_cpu_periods_total[] 100
fitprocs_cpu_throttled_periods_total[] 40
fitprocs_cpu_throttled_seconds_total[] 2.5
fitprocs_adaptive_active[] 1
fitprocs_adaptive_width[] 4
fitprocs_adaptive_bound[narrow] 2
fitprocs_adaptive_bound[wide] 5
fitprocs_adaptive_time_seconds_total[narrow] 12
fitprocs_adaptive_time_seconds_total[wide] 13
fitprocs_adaptive_changes_total[] 11
fitprocs_adaptive_changing_seconds_total[] 0.014`
	if got != want {
		t.Errorf("got:%s\n\nwant:%s", got, want)
	}
}

func TestMissingLimitsAreAbsentRatherThanZero(t *testing.T) {
	got := render(t, &status{
		Mode: fitprocs.ModeFollow,
		Limits: fitprocs.Limits{
			CPU:    fitprocs.CPULimit{State: fitprocs.None},
			Memory: fitprocs.MemoryLimit{State: fitprocs.Unknown},
			CPUs:   8,
		},
		Procs:  fitprocs.Setting[int]{Value: 8, SetBy: fitprocs.ByRuntime},
		Memory: fitprocs.Setting[int64]{Value: math.MaxInt64, SetBy: fitprocs.ByRuntime},
		GOGC:   fitprocs.Setting[int]{Value: 100, SetBy: fitprocs.ByRuntime},
	})
	const want = `
process_gomaxprocs[] 8
fitprocs_info[follow] 1
fitprocs_gogc[] 100
fitprocs_gc_thrashing[] 0
fitprocs_set_by[gomaxprocs runtime] 1
fitprocs_set_by[gomemlimit runtime] 1
fitprocs_set_by[gogc runtime] 1
fitprocs_changes_total[gomaxprocs] 0
fitprocs_changes_total[gomemlimit] 0
fitprocs_changes_total[gogc] 0
fitprocs_network_polls_total[] 0
fitprocs_read_errors_total[] 0
fitprocs_limit_state[cpu none] 1
fitprocs_limit_state[memory unknown] 1
fitprocs_cpu_usable_cores[] 8`
	if got != want {
		t.Errorf("got:%s\n\nwant:%s", got, want)
	}
}

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestManualListsEveryMetric(t *testing.T) {
	manual := read(t, "../../docs/reference/metrics.md")
	for _, m := range Table {
		if row := fmt.Sprintf("| `%s` | `%s` |", m.PrometheusName(), m.Name); !strings.Contains(manual, row) {
			t.Errorf("docs/reference/metrics.md has no row %s", row)
		}
	}
}

func TestAlertsUseRealMetrics(t *testing.T) {
	names := regexp.MustCompile(`\b(fitprocs|process)_\w+`).FindAllString(read(t, "../../deploy/library-alerts.yml"), -1)
	if len(names) == 0 {
		t.Fatal("the rules name no metric")
	}
	for _, name := range names {
		if !slices.ContainsFunc(Table, func(m Metric) bool { return m.PrometheusName() == name }) {
			t.Errorf("the rules use %s, which is not in the table", name)
		}
	}
}
