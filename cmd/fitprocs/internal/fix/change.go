// Package fix describes what cures a finding, as data, and renders it for the
// place where the process runs.
package fix

// Change is what to alter about a process. A new limit applies at once, and a
// variable only after a restart.
type Change struct {
	Set   map[string]string `json:"set,omitempty"`   // variables to set
	Unset []string          `json:"unset,omitempty"` // variables to remove

	CPULimit    float64 `json:"cpu_limit,omitempty"` // in CPUs
	MemoryLimit int64   `json:"memory_limit_bytes,omitempty"`
	// OnParent says that the limit to alter is not the process's own, but one
	// above it, such as its pod's.
	OnParent bool `json:"on_parent,omitempty"`

	// Code is a change to the program's source, where nothing else helps.
	Code string `json:"code,omitempty"`
	// Advice qualifies the change, or names another way.
	Advice string `json:"advice,omitempty"`
}

// NeedsRestart reports whether the process must start again for c to apply.
func (c Change) NeedsRestart() bool { return len(c.Set) > 0 || len(c.Unset) > 0 || c.Code != "" }
