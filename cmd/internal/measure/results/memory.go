package results

// Block is the settings of a container, as "fitprocs size" prints them. Zero means none.
type Block struct {
	CPURequest  float64 `json:"cpu_request"`
	CPULimit    float64 `json:"cpu_limit"`
	MemoryBytes int64   `json:"memory_limit_bytes"`
	// Env holds KEY=value entries.
	Env []string `json:"env,omitempty"`
}

// Purpose says why a [MemoryRun] is made.
type Purpose string

// The purposes, in the order in which they come.
const (
	FindNeed  Purpose = "need"  // to see how much memory the program takes
	TestBlock Purpose = "block" // to test a block before it is printed
	TryMore   Purpose = "more"  // to see how much CPU more memory would save
)

// MemoryRun is a long run of the chosen candidate, in which memory is watched.
type MemoryRun struct {
	Purpose Purpose `json:"purpose"`
	Block   Block   `json:"block"`
	Run     Run     `json:"run"`
	// Samples are there even if the run failed.
	Samples []MemorySample `json:"samples,omitempty"`
	// OutsideBytes is the most that was held beside the program's largest process.
	OutsideBytes int64 `json:"outside_bytes,omitempty"`
	// Heap is nil if no garbage collection was seen.
	Heap *Heap `json:"heap,omitempty"`
}

// MemorySample covers the time since the sample before it.
type MemorySample struct {
	AtS float64 `json:"at_s"`
	// HeldBytes is the most that the kernel could not have taken back, and MappedBytes
	// the most of files that were mapped.
	HeldBytes   int64 `json:"held_bytes"`
	MappedBytes int64 `json:"mapped_bytes"`
	// LiveBytes is the least live heap, or the last that is known.
	LiveBytes int64 `json:"live_bytes"`
}

// Heap is the largest that Go's heap was at the end of a collection, and the most of it
// that was live. Go rounds both down to whole MiB.
type Heap struct {
	Bytes     int64 `json:"bytes"`
	LiveBytes int64 `json:"live_bytes"`
}

// LengthS returns how long memory was watched.
func (m MemoryRun) LengthS() float64 {
	if len(m.Samples) == 0 {
		return 0
	}
	return m.Samples[len(m.Samples)-1].AtS
}

// Highest returns a sample with the highest of each figure.
func Highest(samples []MemorySample) (top MemorySample) {
	for _, s := range samples {
		top = MemorySample{max(top.AtS, s.AtS), max(top.HeldBytes, s.HeldBytes), max(top.MappedBytes, s.MappedBytes), max(top.LiveBytes, s.LiveBytes)}
	}
	return top
}
