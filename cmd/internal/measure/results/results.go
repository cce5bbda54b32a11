// Package results is the format of results.json, which a sweep writes after
// every run and from which every report is built.
//
// Saved files outlive releases. Add fields freely. After any other change, convert.go
// must bring the files of every release to the new form.
package results

import "time"

// Results is one sweep: what was planned, where it ran and what it measured.
type Results struct {
	// Schema is the version of the format. Save fills it in.
	Schema int `json:"schema"`
	// Version is the release of fitprocs that measured.
	Version string    `json:"fitprocs_version,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// Command is the shell command that repeats the sweep, without header
	// values or URL passwords.
	Command string  `json:"command"`
	Machine Machine `json:"machine"`
	Plan    Plan    `json:"plan"`
	// Runs are in the order in which they ran, failed ones included. A
	// candidate, load and round have at most one.
	Runs []Run `json:"runs"`
	// RateRuns are the runs that "fitprocs size" makes above the plan's rate, to find
	// the rate at which the chosen limit stops holding.
	RateRuns []RateRun `json:"rate_runs,omitempty"`
	// MemoryRuns are those that it makes last, to choose a memory limit.
	MemoryRuns []MemoryRun `json:"memory_runs,omitempty"`

	// Recommendations (one for each load), Sizing and Warnings are computed from the
	// fields above. They are saved for scripts, and every report computes them again.
	Recommendations []Recommendation `json:"recommendations"`
	Sizing          *Sizing          `json:"sizing,omitempty"`
	Warnings        []Warning        `json:"warnings"`
}

// RunCount counts the runs of every kind.
func (r *Results) RunCount() int { return len(r.Runs) + len(r.RateRuns) + len(r.MemoryRuns) }

// Machine is where a sweep ran. What could not be learned is empty.
type Machine struct {
	OS          string `json:"os"`
	Arch        string `json:"arch"`
	Kernel      string `json:"kernel,omitempty"`
	CPUModel    string `json:"cpu_model,omitempty"`
	CPUs        int    `json:"cpus"` // usable by the sweep
	MemoryBytes int64  `json:"memory_bytes,omitempty"`
	// GoVersion is the release that built the measured program.
	GoVersion string `json:"go_version,omitempty"`
	// Runner is what enforced the limits, such as "cgroup v1" or "docker".
	Runner string `json:"runner,omitempty"`
	// ProgramCPUs and GeneratorCPUs are CPU lists such as "0-2", set when the
	// two were kept on separate cores.
	ProgramCPUs   string `json:"program_cpus,omitempty"`
	GeneratorCPUs string `json:"generator_cpus,omitempty"`
	// Node and GeneratorNode are where the two ran in a cluster.
	Node          string `json:"node,omitempty"`
	GeneratorNode string `json:"generator_node,omitempty"`
	// GeneratorLimit is the CPU limit of the load generator's pod.
	GeneratorLimit float64 `json:"generator_limit,omitempty"`
}

// RateRun is a run at a rate of its own.
type RateRun struct {
	Rate float64 `json:"rate"`
	Run  Run     `json:"run"`
}

// Sizing is the smallest CPU limit that holds the plan's objective, and the best
// setting at that limit. If no limit holds, every field but Reason is null.
type Sizing struct {
	CPUs      *float64 `json:"cpus"`
	Candidate *string  `json:"candidate"`
	Reason    string   `json:"reason"`
	// PeakMemoryBytes is the most that any of the setting's runs had resident.
	PeakMemoryBytes *int64 `json:"peak_memory_bytes"`
	// HeldAtRate is the highest rate at which a run held the objective, and
	// MissedAtRate the next at which one did not.
	HeldAtRate   *float64 `json:"held_at_rate"`
	MissedAtRate *float64 `json:"missed_at_rate"`
	// Block is what to paste. NeededMemoryBytes is the memory in use less the garbage.
	Block             *Block `json:"block"`
	NeededMemoryBytes *int64 `json:"needed_memory_bytes"`
}

// Recommendation is the verdict on one load. With no clear winner, Candidate
// and GOMAXPROCS are null. GOMAXPROCS is also null for a winner that fixes no
// value.
type Recommendation struct {
	Load       string   `json:"load"`
	Rate       *float64 `json:"rate"`
	Candidate  *string  `json:"candidate"`
	GOMAXPROCS *int     `json:"gomaxprocs"`
	Reason     string   `json:"reason"`
}

// Warning is a reason to doubt the figures, or to act on them.
type Warning struct {
	Code    string `json:"code"`
	Load    string `json:"load,omitempty"` // empty when it concerns the whole sweep
	Message string `json:"message"`
}
