package program

import (
	"reflect"
	"slices"
	"testing"
)

const seeds = 200

func TestASeedAlwaysGivesTheSameProgram(t *testing.T) {
	for seed := range uint64(seeds) {
		spec := Generate(seed, Native)
		if again := Generate(seed, Native); !reflect.DeepEqual(spec, again) {
			t.Errorf("got both\n%v\n%v", spec, again)
		}
		if next := Generate(seed+1, Native); reflect.DeepEqual(spec.Steps, next.Steps) {
			t.Errorf("two seeds give %v", spec)
		}
	}
}

func TestProgramsCoverEveryPartAndFitTheirMachine(t *testing.T) {
	for _, m := range []Machine{Native, Emulated} {
		used := map[Part]bool{}
		for seed := range uint64(seeds) {
			spec := Generate(seed, m)
			// Sizes are whole MiB, and some parts have a least size, so a limit may come out higher.
			if spec.LimitMiB < m.MinMiB-1 || spec.LimitMiB > m.MaxMiB*5/4 {
				t.Errorf("the limit is out of range: %v", spec)
			}
			for _, step := range spec.Steps {
				used[step.Part] = true
				if step.Part == Pool && spec.CPUs > 1 {
					t.Errorf("adaptive may size this pool as it likes: %v", spec)
				}
			}
		}
		for _, part := range slices.Concat(fillers, others, []Part{Ballast}) {
			if want := part != Mapped || m.Disk; used[part] != want {
				t.Errorf("on %+v, %s is used: %t, want %t", m, part, used[part], want)
			}
		}
	}
}
