// Package program describes test programs as plain data, and generates them from seeds.
package program

import (
	"fmt"
	"strings"
)

// Plain names the build without the library. The other builds are named after their imports.
const Plain = "plain"

// Spec is a program and its container. Its work is fixed, so its CPU time can be compared.
type Spec struct {
	Seed     uint64
	CPUs     float64
	LimitMiB int
	NoFile   int // the limit on descriptors, soft and hard
	Steps    []Step
}

// Step is one thing that a program does. It sets up its Part, and then makes its garbage.
type Step struct {
	Part    Part
	MiB     int `json:",omitempty"` // the memory that the part takes
	Value   int `json:",omitempty"` // see the part
	Garbage int `json:",omitempty"` // in MiB
	Millis  int `json:",omitempty"` // how long the step is spread over; 0 is flat out
}

// Part is a kind of step. What it takes is kept to the end, unless it says otherwise.
type Part string

// The parts.
const (
	Garbage     Part = "garbage"      // from Value goroutines
	PointerHeap Part = "pointer-heap" // more live heap, which is slow to mark
	FlatHeap    Part = "flat-heap"    // more live heap, without pointers
	Big         Part = "big"          // one allocation, which is filled and dropped
	Ballast     Part = "ballast"      // heap that is never touched; a Value is set as GOGC
	Pool        Part = "pool"         // GOMAXPROCS workers with MiB each, who share the garbage
	Busy        Part = "busy"         // goroutines that hash Value MiB beside the later steps

	CMemory Part = "c-memory" // an anonymous mapping
	Tmpfs   Part = "tmpfs"    // a file in memory
	Mapped  Part = "mapped"   // a file on disk, which is read along with all later garbage
	Child   Part = "child"    // a process without the library, which takes C memory
	Twin    Part = "twin"     // a process of the same build, with its own heap and garbage

	FileFinalizers Part = "file-finalizers" // leaves Value files per MiB of garbage to the collector
	FileCleanups   Part = "file-cleanups"
	CFinalizers    Part = "c-finalizers" // leaves Value KiB of C memory per MiB of garbage to it
	CCleanups      Part = "c-cleanups"

	SavedProcs Part = "saved-gomaxprocs" // is Value during the step, and is then put back
	SavedGOGC  Part = "saved-gogc"       // likewise
	SavedLimit Part = "saved-gomemlimit" // likewise, in percent of the memory limit, on top of any ballast
)

// Usage is what a program prints when it has lived.
type Usage struct {
	PeakBytes  int64   // of its cgroup
	CPUSeconds float64 // with its children
}

func (s Spec) String() string {
	steps := make([]string, len(s.Steps))
	for i, step := range s.Steps {
		steps[i] = step.String()
	}
	return fmt.Sprintf("seed %d (%g CPUs, %d MiB, nofile %d): %s",
		s.Seed, s.CPUs, s.LimitMiB, s.NoFile, strings.Join(steps, ", "))
}

func (s Step) String() string {
	text := string(s.Part)
	for _, field := range []struct {
		format string
		value  int
	}{{"(%d)", s.Value}, {" %dMi", s.MiB}, {" +%dMi", s.Garbage}, {" in %dms", s.Millis}} {
		if field.value != 0 {
			text += fmt.Sprintf(field.format, field.value)
		}
	}
	return text
}
