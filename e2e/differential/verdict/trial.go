// Package verdict decides which runs a program needs, and what they show.
package verdict

import (
	"fmt"
	"slices"

	"github.com/fitprocs/fitprocs/e2e/differential/program"
)

// reruns makes five runs with the first.
const reruns = 4

// Runner runs one build of a program. An error means that it could not; a death is none.
type Runner func(spec program.Spec, build string) (Run, error)

// Rules say how programs are tried.
type Rules struct {
	Imports []string
	Rerun   bool // repeat the runs of a program that died or was slow with an import
	CPU     bool // judge CPU time
}

// Try runs a program without the library and with each import.
func (r Rules) Try(spec program.Spec, run Runner) (Outcome, error) {
	o := Outcome{Spec: spec, Rules: r, Runs: map[string][]Run{}}
	err := o.add(run, program.Plain)
	if err != nil || o.Band() == DiesAnyway {
		return o, err
	}
	err = o.add(run, r.Imports...)
	if err != nil || !r.Rerun || o.Band() != Promised {
		return o, err
	}
	suspects := slices.DeleteFunc(slices.Clone(r.Imports), func(name string) bool {
		return o.deaths(name) == 0 && !o.slow(name)
	})
	if len(suspects) == 0 {
		return o, nil
	}
	// Taking turns spreads the machine's noise over all builds.
	round := append([]string{program.Plain}, suspects...)
	err = o.add(run, slices.Repeat(round, reruns)...)
	return o, err
}

func (o *Outcome) add(run Runner, builds ...string) error {
	for _, build := range builds {
		result, err := run(o.Spec, build)
		if err != nil {
			return fmt.Errorf("seed %d, %s: %w", o.Spec.Seed, build, err)
		}
		o.Runs[build] = append(o.Runs[build], result)
	}
	return nil
}
