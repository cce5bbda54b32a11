package candidate

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/metrics"

	"github.com/fitprocs/fitprocs"
)

// A valueRange is the values that a setting may have.
type valueRange struct{ low, high uint64 }

func exactly(n uint64) valueRange { return valueRange{n, n} }

// check compares the runtime's live settings with what the library should have set.
func (c candidate) check() error {
	cpus := uint64(runtime.NumCPU())
	procs, memory, gogc := exactly(cpus), exactly(math.MaxInt64), exactly(100)
	var status error
	switch {
	case c.library == fitprocsName:
		procs, memory, status = valueRange{1, cpus}, valueRange{c.memory / 2, 2 * c.memory}, c.checkStatus(fitprocs.Current())
		if os.Getenv("FITPROCS_HEAP_BUDGET") != "" {
			gogc.high = math.MaxInt32
		}
	case c.cpuLimit == 0:
	case c.library == automaxprocs:
		procs = exactly(max(1, uint64(c.cpuLimit)))
	default:
		procs = exactly(min(cpus, max(2, uint64(math.Ceil(c.cpuLimit))))) // Go's rule
	}
	return errors.Join(status,
		checkSetting("GOMAXPROCS", "/sched/gomaxprocs:threads", procs),
		checkSetting("GOMEMLIMIT", "/gc/gomemlimit:bytes", memory),
		checkSetting("GOGC", "/gc/gogc:percent", gogc))
}

// checkSetting reads a metric, since asking runtime/debug can stop the world.
func checkSetting(variable, metric string, want valueRange) error {
	if os.Getenv(variable) != "" { // every library leaves a setting alone if its variable is set
		return nil
	}
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	if got := sample[0].Value.Uint64(); got < want.low || got > want.high {
		return fmt.Errorf("%s is %d, outside %d to %d", variable, got, want.low, want.high)
	}
	return nil
}

// checkStatus makes sure that adaptive mode is active. GOMAXPROCS cannot show that,
// since adaptive mode may choose any value.
func (c candidate) checkStatus(tuner *fitprocs.Tuner) error {
	if tuner == nil {
		return errors.New("fitprocs is not running")
	}
	s := tuner.Status()
	if s.Mode == fitprocs.ModeAdaptive && !s.Adaptive.Active && c.cpuLimit > 0 && os.Getenv("GOMAXPROCS") == "" {
		return fmt.Errorf("fitprocs is not adapting: GOMAXPROCS is set by %s; warnings: %q", s.Procs.SetBy, s.Warnings)
	}
	return nil
}
