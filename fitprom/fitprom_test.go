package fitprom_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/fitprom"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

// scrape returns each series' value under its name and label values.
func scrape(t *testing.T, registry prometheus.Gatherer) map[string]float64 {
	t.Helper()
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			key := family.GetName()
			for _, label := range metric.GetLabel() {
				key += fmt.Sprintf(" %s=%s", label.GetName(), label.GetValue())
			}
			values[key] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
		}
	}
	return values
}

func newRegistry() *prometheus.Registry {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(fitprom.NewCollector(),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

func start(t *testing.T, config fitprocs.Config) *fitprocs.Tuner {
	tuner, err := fitprocs.Start(config)
	t.Cleanup(tuner.Stop)
	if err != nil {
		t.Fatal(err)
	}
	return tuner
}

func TestCollectorReadsTheCurrentTuner(t *testing.T) {
	registry := newRegistry()
	check := func(when string, want map[string]float64) {
		got := scrape(t, registry)
		for key, value := range want {
			if got[key] != value {
				t.Errorf("%s: %s = %v, want %v", when, key, got[key], value)
			}
		}
	}
	idle := map[string]float64{
		"fitprocs_info mode=none": 1, "process_gomaxprocs": float64(runtime.GOMAXPROCS(0)), "fitprocs_cpu_quota_cores": 0,
	}
	check("before Start", idle)
	start(t, fitprocs.Config{Mode: fitprocs.ModeObserve, CPULimit: 0.05})
	check("first tuner", map[string]float64{"fitprocs_info mode=observe": 1, "fitprocs_cpu_quota_cores": 0.05})
	second := start(t, fitprocs.Config{Mode: fitprocs.ModeObserve, CPULimit: 0.02, MemoryLimit: 100e6, MemoryRatio: 0.9})
	check("second tuner", map[string]float64{
		"fitprocs_cpu_quota_cores": 0.02, "fitprocs_gomemlimit_wanted_bytes": 90e6,
		"fitprocs_limit_state resource=memory state=limited": 1,
	})
	second.Stop()
	check("after Stop", idle)
}

func TestNamesFollowTheConventions(t *testing.T) {
	start(t, fitprocs.Config{Mode: fitprocs.ModeObserveAdaptive, CPULimit: 0.5, MemoryLimit: 1 << 30, CPURequest: 0.1})
	problems, err := testutil.CollectAndLint(fitprom.NewCollector())
	if err != nil || len(problems) > 0 {
		t.Errorf("%v %v", problems, err)
	}
}

// The quota is on the parent, so the process's own cgroup counts nothing.
func TestThrottlingComesFromTheCgroupWithTheLimit(t *testing.T) {
	const inside = "FITPROM_TEST_INSIDE"
	if os.Getenv(inside) != "" {
		spinUntilThrottled(t)
		return
	}
	cmd := testenv.NewCgroup(t, 0.1).Child(t, 0).Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(cmd.Env, inside+"=1")
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "quota 0.1 throttled") {
		t.Errorf("%v\n%s", err, out)
	}
}

func spinUntilThrottled(t *testing.T) {
	start(t, fitprocs.Config{})
	registry := newRegistry()
	before := scrape(t, registry)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		now := scrape(t, registry)
		grew := func(name string) bool { return now[name] > before[name] }
		if grew("fitprocs_cpu_periods_total") && grew("fitprocs_cpu_throttled_periods_total") && grew("fitprocs_cpu_throttled_seconds_total") {
			fmt.Println("quota", now["fitprocs_cpu_quota_cores"], "throttled")
			return
		}
	}
	t.Error("the throttle counters did not grow")
}

func TestAlertRules(t *testing.T) {
	cmd := exec.Command(testenv.Tool(t, "promtool"), "test", "rules", "../deploy/library-alerts_test.yml")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
