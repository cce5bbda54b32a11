package doctor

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

	// Restart says that starting the program again is all that it takes.
	Restart bool `json:"restart,omitempty"`

	// Code is a change to the program's source, where nothing else helps.
	Code string `json:"code,omitempty"`
	// Advice explains the change, or offers an alternative.
	Advice string `json:"advice,omitempty"`
}

// AltersLimit reports whether c changes a CPU or memory limit.
func (c Change) AltersLimit() bool { return c.CPULimit > 0 || c.MemoryLimit > 0 }

// AltersVariables reports whether c sets or removes a variable.
func (c Change) AltersVariables() bool { return len(c.Set)+len(c.Unset) > 0 }

// Essentials leaves out the advice, unless that is all that there is to do.
func (c Change) Essentials() Change {
	if c.AltersLimit() || c.AltersVariables() || c.Restart || c.Code != "" {
		c.Advice = ""
	}
	return c
}
