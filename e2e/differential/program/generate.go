package program

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Machine fits programs to where they run.
type Machine struct {
	MinMiB, MaxMiB int  // the range of memory limits
	Slowdown       int  // divides the work
	Disk           bool // whether a file can be mapped
}

// The machines.
var (
	Native   = Machine{MinMiB: 96, MaxMiB: 512, Slowdown: 1, Disk: true}
	Emulated = Machine{MinMiB: 80, MaxMiB: 192, Slowdown: 3}
)

// scaleStep is how finely a program is grown to its share, in MiB.
const scaleStep = 0.5

// Generate returns the program of a seed.
func Generate(seed uint64, m Machine) Spec {
	d := dice{rand.New(rand.NewPCG(seed, 0)), m}
	plan := d.plan()
	share := d.share()
	// Small limits are the more common, as in real clusters, and are quicker to fill.
	limit := float64(m.MinMiB) * math.Pow(float64(m.MaxMiB)/float64(m.MinMiB), d.Float64())

	spec := Spec{Seed: seed, CPUs: pick(d, 0.5, 1, 1.5), NoFile: pick(d, 8192, 16384)}
	// A low limit on descriptors turns the heap budget off, so only programs that leak files get one.
	if slices.ContainsFunc(plan, func(s draft) bool { return s.fileShare > 0 }) {
		spec.NoFile = pick(d, 1024, 4096, 8192, 16384)
	}
	// Above one CPU, adaptive may give a pool more workers than Go does: the promise's one exception.
	if slices.ContainsFunc(plan, func(s draft) bool { return s.Part == Pool }) {
		spec.CPUs = min(spec.CPUs, 1)
	}
	var peak float64
	for scale := 1.0; peak < share*limit; scale += scaleStep {
		spec.Steps, peak = size(plan, scale, spec.NoFile)
	}
	spec.LimitMiB = int(peak / share)
	return spec
}

// dice makes a program's random choices.
type dice struct {
	*rand.Rand
	Machine
}

func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }
func (d dice) chance(percent int) bool   { return d.IntN(100) < percent }
func (d dice) work(low, high int) int    { return d.between(low, high) / d.Slowdown }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// share is how much of its limit the program should fill. Most are aimed at just under 85%,
// where the promise is hardest to keep. Some of those come out above it.
func (d dice) share() float64 {
	var percent int
	switch roll := d.IntN(100); {
	case roll < 34:
		percent = d.between(30, 70)
	case roll < 87:
		percent = d.between(72, 83)
	default:
		percent = d.between(87, 95)
	}
	return float64(percent) / 100
}
