package results

import (
	"math"
	"strconv"
	"time"
)

// Run is one candidate under one load in one round: a single sample.
//
// A figure that the load generator or the runner cannot give is nil, never zero.
// Figures cover the measured time, without the warm-up.
type Run struct {
	Candidate string    `json:"candidate"` // a Candidate's name
	Load      string    `json:"load"`      // a LoadSpec's name
	Round     int       `json:"round"`     // from 1
	Started   time.Time `json:"started,omitzero"`
	// Failure says why the run gave no sample: the program died, or never got
	// ready. Statistics leave such a run out and count it against its candidate.
	Failure string `json:"failure,omitempty"`
	// ProgramID is a digest of the program or the image that ran.
	ProgramID string `json:"program_id,omitempty"`
	// Live is what the program really ran with. Unverified says why that could
	// not be read.
	Live       *Live  `json:"live,omitempty"`
	Unverified string `json:"unverified,omitempty"`

	// ElapsedS is the measured time. It is the figure of a batch load, unless
	// that has a Metric.
	ElapsedS *float64 `json:"elapsed_s,omitempty"`
	Metric   *float64 `json:"metric,omitempty"`

	// Requests counts all that fell due or were sent, Errors those of them
	// that failed in any way, and Timeouts the errors that were time-outs.
	Requests *int64 `json:"requests,omitempty"`
	Errors   *int64 `json:"errors,omitempty"`
	Timeouts *int64 `json:"timeouts,omitempty"`
	// Redirects counts the answers that pointed elsewhere. They do not count as errors.
	Redirects int64 `json:"redirects,omitempty"`
	// Queued counts the requests of a fixed-rate load that found every connection busy.
	Queued int64 `json:"queued,omitempty"`
	// FirstError is an example, such as "status 500".
	FirstError string `json:"first_error,omitempty"`
	// RPS counts successful answers a second.
	RPS    *float64 `json:"rps,omitempty"`
	P50Ms  *float64 `json:"p50_ms,omitempty"`
	P90Ms  *float64 `json:"p90_ms,omitempty"`
	P99Ms  *float64 `json:"p99_ms,omitempty"`
	P999Ms *float64 `json:"p999_ms,omitempty"`
	MaxMs  *float64 `json:"max_ms,omitempty"`
	// Curve is latency by rising percentile. Use the same percentiles in
	// every run; see CurvePercentiles.
	Curve []Point `json:"curve,omitempty"`

	// ByRequest has an entry for each of the plan's requests, if it has several.
	ByRequest []RequestFigures `json:"by_request,omitempty"`

	// CPUCores is the program's CPU time over the measured time.
	CPUCores        *float64    `json:"cpu_cores,omitempty"`
	Throttling      *Throttling `json:"throttling,omitempty"`
	PeakMemoryBytes *int64      `json:"peak_memory_bytes,omitempty"`
	Threads         *int        `json:"threads,omitempty"` // peak OS threads
	GC              *GC         `json:"gc,omitempty"`

	// GeneratorLagMs is the p99 of how late the generator itself was for a
	// request that was due. Waiting for a free connection is not lag.
	GeneratorLagMs *float64 `json:"generator_lag_ms,omitempty"`
	// GeneratorCores is the generator's CPU time over the measured time.
	GeneratorCores *float64 `json:"generator_cores,omitempty"`
	// OtherCores is what everything else on the machine used, stolen time
	// included.
	OtherCores *float64 `json:"other_cores,omitempty"`
}

// Overdue is the Failure of a batch job that was stopped because it had missed its deadline.
const Overdue = "was stopped, far past its deadline"

// RequestFigures are the figures of one request within a run.
type RequestFigures struct {
	Requests   int64    `json:"requests"`
	Errors     int64    `json:"errors"`
	FirstError string   `json:"first_error,omitempty"`
	P50Ms      *float64 `json:"p50_ms,omitempty"`
	P90Ms      *float64 `json:"p90_ms,omitempty"`
	P99Ms      *float64 `json:"p99_ms,omitempty"`
	P999Ms     *float64 `json:"p999_ms,omitempty"`
}

// Live holds the settings of a Go process, read from its memory.
type Live struct {
	GOMAXPROCS int `json:"gomaxprocs"`
	// GOMEMLIMIT is in bytes. It and GOGC are as the variables take them, "off"
	// included, or empty where they could not be read.
	GOMEMLIMIT string `json:"gomemlimit,omitempty"`
	GOGC       string `json:"gogc,omitempty"`
	// Fitprocs is empty for a program without the library.
	Fitprocs Library `json:"fitprocs,omitempty"`
}

// HasImport reports whether the library runs in the program.
func (l Live) HasImport() bool { return l.Fitprocs == Running || l.Fitprocs == SettingProcs }

// FormatSetting writes a GOMEMLIMIT or a GOGC as [Live] has it.
func FormatSetting(value int64) string {
	if value < 0 || value == math.MaxInt64 {
		return "off"
	}
	return strconv.FormatInt(value, 10)
}

// Library says whether a program links fitprocs, runs it, or lets it set GOMAXPROCS.
type Library string

// The states of the library.
const (
	Linked       Library = "linked"
	Running      Library = "running"
	SettingProcs Library = "setting-gomaxprocs"
)

// Point is the latency within which a percentage of requests were answered.
type Point struct {
	Percentile float64 `json:"percentile"` // 0 to 100
	Ms         float64 `json:"ms"`
}

// CurvePercentiles returns percentiles that draw a smooth curve.
func CurvePercentiles() []float64 {
	return []float64{10, 25, 50, 65, 75, 85, 90, 93, 95, 97, 98, 99, 99.3, 99.5, 99.7, 99.8, 99.9, 99.95, 99.99}
}

// Throttling is what the kernel counted in cpu.stat during a run.
type Throttling struct {
	Periods          int64   `json:"periods"`
	ThrottledPeriods int64   `json:"throttled_periods"`
	ThrottledS       float64 `json:"throttled_s"`
}

// GC sums up the garbage collections of a run. A cycle is wall-clock time from start
// to end, and its pause is its two stop-the-world phases together. The
// lengths are nil when there was no cycle.
type GC struct {
	Cycles       int      `json:"cycles"`
	CycleP50Ms   *float64 `json:"cycle_p50_ms,omitempty"`
	CycleMaxMs   *float64 `json:"cycle_max_ms,omitempty"`
	PauseP50Ms   *float64 `json:"pause_p50_ms,omitempty"`
	PauseMaxMs   *float64 `json:"pause_max_ms,omitempty"`
	PauseTotalMs *float64 `json:"pause_total_ms,omitempty"`
}
