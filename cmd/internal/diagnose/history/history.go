// Package history reads the past of a cluster's Go containers from Prometheus, as plain
// data. It knows the metrics' names and traps, and decides nothing.
package history

import (
	"math"
	"time"
)

// History is what Prometheus holds about the Go containers in a stretch of time. That time
// is divided into steps of equal length, and each figure has one value for each step.
type History struct {
	Grid
	Containers []*Container
	Gone       int // counts the Go containers that have no pod any more
	Missing    []Missing
	Warnings   []string
}

// Grid divides time into steps. The last one ends at End.
type Grid struct {
	End   time.Time
	Step  time.Duration
	Steps int
}

// EndOf returns the time at which a step ends.
func (g Grid) EndOf(step int) time.Time { return g.End.Add(-time.Duration(g.Steps-1-step) * g.Step) }

// Start is when the first step begins.
func (g Grid) Start() time.Time { return g.EndOf(-1) }

// stepAt returns the step that ends at t or next after it.
func (g Grid) stepAt(t time.Time) int { return g.Steps - 1 - int(g.End.Sub(t)/g.Step) }

// Missing is a source of metrics that Prometheus does not have.
type Missing struct {
	Source   string `json:"source"`
	WouldAdd string `json:"would_add"`
}

// Workload is an object that makes pods. A pod with no known owner is its own workload.
type Workload struct {
	Cluster   string `json:"cluster,omitempty"` // only where Prometheus has several
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
}

// Container is one container of a workload, in which a Go program runs.
type Container struct {
	Workload
	Name     string
	Replicas []*Replica // oldest first, and with those that have been replaced

	// HasSpec is false if its requests and limits are unknown, rather than absent.
	HasSpec bool
	// Autoscalers has the autoscaler that goes by the use of "cpu", and of "memory".
	Autoscalers map[string]Autoscaler
	// LargestNode has the most "cpu" and "memory" that any node of its cluster offers.
	LargestNode map[string]float64
}

// Autoscaler adds and removes pods to keep their use at Target percent of their request.
type Autoscaler struct {
	Name   string
	Target float64
}

// Replica is a container in one pod.
type Replica struct {
	Pod    string
	Series [figures]Series
}

// At returns a figure's value in a step, or NaN.
func (r *Replica) At(f Figure, step int) float64 { return r.Series[f].At(step) }

// Last returns a figure's latest value, or NaN.
func (r *Replica) Last(f Figure) float64 { return r.At(f, r.Series[f].End()-1) }

// Has reports whether a figure has any value.
func (r *Replica) Has(f Figure) bool { return len(r.Series[f].Values) > 0 }

// A Figure is one thing that is known of a replica. Amounts are in bytes, CPUs and seconds.
// Unless its comment says otherwise, it is the highest value in each step.
type Figure int

// The figures.
const (
	WorkingSet  Figure = iota
	Anonymous          // the working set without files
	Coverage           // the share of the step in which the working set was scraped
	CPU                // the mean
	PeakCPU            // over a few scrapes
	EarliestCPU        // the lowest total of CPU time; in a pod's first step, what its start took
	Throttled          // the share of the periods in which it ran

	CPULimit
	MemoryLimit
	Restarts       // since the pod was made
	EndedByKill    // present if its last run was killed for lack of memory
	EndedOtherwise // present if that run ended for another reason

	HeapGoal     // the size at which the heap is next collected
	HeapLow      // the lowest size of the heap
	Live         // the live heap, where the program or fitprocs serve exports it
	InferredLive // the live heap, by what each collection freed; only where the goal does not show it
	Held         // by Go's runtime
	HighWater    // the most that the runtime has held since the process started
	Stacks
	Resident     // the process's, with its executable, whichever container was charged for that
	Allocation   // the mean, in bytes a second
	CollectorCPU // the mean
	CollectorShare
	GOGC       // the lowest; negative or huge for off
	GOMEMLIMIT // absent or huge for none
	GOMAXPROCS
	HeapBudget

	// Each of these is present in the steps in which it is so.

	IsInit // the container is under initContainers
	HasImport
	ProcsFromEnv
	ProcsFromProgram
	MemoryFromEnv
	MemoryFromProgram
	PredatesGOMEMLIMIT
	InHoldout
	InTreated

	Requests // the mean a second of the user's own counter
	Latency  // the 99th percentile of the user's own histogram

	// The rest are read only at the end of the history.

	CPURequestNow
	CPULimitNow
	MemoryRequestNow
	MemoryLimitNow
	GOMAXPROCSNow
	GOMEMLIMITNow
	Exists  // present unless the pod has been deleted
	Created // when the pod was, in Unix seconds

	figures
)

// Series has a figure's values from the step First on, with NaN for a step that has none.
type Series struct {
	First  int
	Values []float64
}

// End is the step after the last value.
func (s *Series) End() int { return s.First + len(s.Values) }

// At returns the value in a step, or NaN.
func (s *Series) At(step int) float64 {
	if step < s.First || step >= s.End() {
		return math.NaN()
	}
	return s.Values[step-s.First]
}

// Raise gives a step a value, unless it has a higher one. So a target that is scraped twice
// counts once, in whatever order its values come.
func (s *Series) Raise(step int, value float64) {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return
	}
	s.cover(step, step+1)
	if kept := &s.Values[step-s.First]; !(*kept > value) {
		*kept = value
	}
}

// cover makes room for the steps from first to before end.
func (s *Series) cover(first, end int) {
	if len(s.Values) > 0 {
		first, end = min(first, s.First), max(end, s.End())
	}
	if end-first == len(s.Values) {
		return
	}
	values := make([]float64, end-first)
	for i := range values {
		values[i] = s.At(first + i)
	}
	s.First, s.Values = first, values
}
