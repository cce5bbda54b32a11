package results

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Goal is the figure by which loads are judged. A batch load has no latency or
// throughput, and under those goals is judged by its time or its metric.
type Goal string

// The goals.
const (
	GoalP99        Goal = "p99"
	GoalP50        Goal = "p50"
	GoalThroughput Goal = "throughput"
	GoalCPU        Goal = "cpu"    // CPU time for each request, or for a whole batch
	GoalMemory     Goal = "memory" // peak resident memory
)

// Plan holds every setting that shapes the figures. It holds no secrets.
type Plan struct {
	// Program is the measured command line, and Workload its name when it is
	// a built-in one.
	Program  []string `json:"program,omitempty"`
	Workload string   `json:"workload,omitempty"`
	Image    string   `json:"image,omitempty"`
	// Env holds the KEY=value entries that every candidate gets. A variable that
	// was passed by name or in a file has its name alone.
	Env []string `json:"env,omitempty"`
	// Runner is "cgroup", "systemd", "docker", "kubernetes" or "none".
	Runner string `json:"runner,omitempty"`
	// Volumes, Network and Entrypoint are a Docker container's.
	Volumes    []string `json:"volumes,omitempty"`
	Network    string   `json:"network,omitempty"`
	Entrypoint string   `json:"entrypoint,omitempty"`
	// CopyOf is the Kubernetes workload that was copied, with its container.
	CopyOf string `json:"copy_of,omitempty"`
	// BeforeRun is the shell command that precedes each start of the program.
	BeforeRun string `json:"before_run,omitempty"`

	// CPUs and MemoryBytes are the limits of the candidates that have none of their
	// own. Zero means no limit.
	CPUs        float64 `json:"cpus,omitempty"`
	PeriodMs    float64 `json:"period_ms,omitempty"`
	MemoryBytes int64   `json:"memory_bytes,omitempty"`

	Candidates []Candidate `json:"candidates"`
	Loads      []LoadSpec  `json:"loads"`
	Goal       Goal        `json:"goal"`
	Rounds     int         `json:"rounds"`
	// Objective makes the sweep a search for the smallest CPU limit that holds
	// it. Rounds is then the most runs that a candidate gets.
	Objective *Objective `json:"objective,omitempty"`
	// NoCPULimit makes the answer of that search a request.
	NoCPULimit bool `json:"no_cpu_limit,omitempty"`
	// MemoryWaitS is the longest that it waits for memory to stop rising. With zero it
	// chooses no memory limit.
	MemoryWaitS float64 `json:"memory_wait_s,omitempty"`
	// Adopt makes the first candidate the program as it is, and the others the imports.
	Adopt bool `json:"adopt,omitempty"`
	// Seed fixes the order within rounds.
	Seed      int64   `json:"seed,omitempty"`
	DurationS float64 `json:"duration_s,omitempty"`
	WarmupS   float64 `json:"warmup_s,omitempty"`
	TimeoutS  float64 `json:"timeout_s,omitempty"`
	GC        bool    `json:"gc,omitempty"`
	// AlternateS, when set, is how long each load has its turn against one
	// process. Each still gets DurationS in all.
	AlternateS float64 `json:"alternate_s,omitempty"`

	// Driver is "builtin", "wrk", "hey" or "command"; empty for a batch.
	Driver      string `json:"driver,omitempty"`
	LoadCommand string `json:"load_command,omitempty"`
	HTTP2       bool   `json:"http2,omitempty"`
	// Requests have no password in their URL, and headers are known by their names alone.
	Requests []Request `json:"requests,omitempty"`

	// Demo marks the sweep of "fitprocs demo", which the next demo may replace.
	Demo bool `json:"demo,omitempty"`
}

// Request is one of the requests that make up a load.
type Request struct {
	URL         string   `json:"url"`
	Method      string   `json:"method"`
	HeaderNames []string `json:"header_names,omitempty"`
	BodySHA256  string   `json:"body_sha256,omitempty"`
	Weight      float64  `json:"weight"`
}

// Label gives the method and the URL.
func (r Request) Label() string { return strings.TrimSpace(r.Method + " " + r.URL) }

// Objective is the latency target, and the share of errors, that a service must
// meet, or the deadline of a batch job.
type Objective struct {
	// DeadlineS is set for a batch job, and nothing else is then.
	DeadlineS float64 `json:"deadline_s,omitempty"`
	// Percentile is 50, 90, 99 or 99.9.
	Percentile float64 `json:"percentile"`
	Ms         float64 `json:"ms"`
	// Errors is the share of requests that may fail, from 0 to 1.
	Errors float64 `json:"errors"`
}

// Limits returns the CPU limit and the memory limit that apply to c.
func (p Plan) Limits(c Candidate) (cpus float64, memory int64) {
	return cmp.Or(c.CPUs, p.CPUs), cmp.Or(c.MemoryBytes, p.MemoryBytes)
}

// Candidate is one setting under test: a number ("4"), the variable left
// unset ("default"), a named environment ("adaptive"), or a combination of one
// of those with limits, variables or a build of its own.
type Candidate struct {
	Name string `json:"name"`
	// GOMAXPROCS is the value that the candidate fixes, or zero.
	GOMAXPROCS int `json:"gomaxprocs,omitempty"`
	// Env holds the KEY=value entries of a named environment.
	Env []string `json:"env,omitempty"`

	CPUs        float64 `json:"cpus,omitempty"`
	MemoryBytes int64   `json:"memory_bytes,omitempty"`
	Build       Build   `json:"build,omitzero"`
	// Setting is the name without the CPU limit and the build, where it has either.
	Setting string `json:"setting,omitempty"`
}

// Environment returns the variables that the candidate sets.
func (c Candidate) Environment() []string {
	fixes := func(entry string) bool { return strings.HasPrefix(entry, "GOMAXPROCS=") }
	if c.GOMAXPROCS == 0 || slices.ContainsFunc(c.Env, fixes) {
		return c.Env
	}
	return append([]string{"GOMAXPROCS=" + strconv.Itoa(c.GOMAXPROCS)}, c.Env...)
}

// AdaptiveMode is the entry of an environment that turns adaptive mode on.
const AdaptiveMode = "FITPROCS_MODE=adaptive"

// Build is one of several programs or images in a sweep. A program gets the
// plan's Program as its arguments.
type Build struct {
	Name    string `json:"name"`
	Program string `json:"program,omitempty"`
	Image   string `json:"image,omitempty"`
}

// Kind says how a load is applied and what it yields.
type Kind string

// The kinds of load.
const (
	Closed Kind = "closed" // full load: each connection sends as soon as it has its last answer
	Open   Kind = "open"   // fixed rate: requests are due on a schedule, whether or not earlier ones are answered
	Batch  Kind = "batch"  // the program runs to its end
)

// LoadSpec is one load. Each gets a recommendation of its own. One start of
// the program may serve several loads, as named phases: record a Run for each.
type LoadSpec struct {
	// Name is unique in the plan: FullLoadName, "200/s", "batch", or the name of a
	// phase. Pass it through LoadLabel to show it to people.
	Name        string `json:"name"`
	Kind        Kind   `json:"kind"`
	Connections int    `json:"connections,omitempty"`
	// Rate, in requests a second, Arrivals ("even" or "poisson") and Burst
	// describe a fixed-rate load.
	Rate     float64 `json:"rate,omitempty"`
	Arrivals string  `json:"arrivals,omitempty"`
	Burst    int     `json:"burst,omitempty"`
	// DurationS is the length of a phase, where it is not the plan's.
	DurationS float64 `json:"duration_s,omitempty"`
	// Metric replaces elapsed time as the figure of a batch load.
	Metric *Metric `json:"metric,omitempty"`
}

// FullLoadName is the name under which runs at full load are saved. It cannot
// change, because --resume, compare and users' scripts match loads by name.
const FullLoadName = "closed loop"

// LoadLabel returns what messages and reports call the load of the given name.
func LoadLabel(name string) string {
	if name == FullLoadName {
		return "full load"
	}
	return name
}

// RateName is the name of the load at the given fixed rate.
func RateName(rate float64) string { return strconv.FormatFloat(rate, 'f', -1, 64) + "/s" }

// Metric is a figure read from a batch program's output.
type Metric struct {
	// Name labels the figure, with its unit: "completions/s".
	Name string `json:"name,omitempty"`
	// Pattern is a regular expression whose first group is the number.
	Pattern        string `json:"pattern"`
	HigherIsBetter bool   `json:"higher_is_better"`
}

// Conflicts returns the JSON names of the settings that differ between p and other,
// and so prevent resuming one as the other. Rounds, the seed, the goal, the
// objective and the wait for memory may differ, because they do not change what a run measures.
func (p Plan) Conflicts(other Plan) []string {
	a, b := p.fields(), other.fields()
	either := maps.Clone(a)
	maps.Copy(either, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(either)), func(name string) bool {
		return slices.Contains([]string{"rounds", "seed", "goal", "objective", "memory_wait_s"}, name) || reflect.DeepEqual(a[name], b[name])
	})
}

// fields returns p as it is saved, which drops empty slices and invalid UTF-8.
func (p Plan) fields() map[string]any {
	fields := map[string]any{}
	data, _ := json.Marshal(p) // a valid plan can be saved
	_ = json.Unmarshal(data, &fields)
	return fields
}
