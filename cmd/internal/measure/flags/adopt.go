package flags

import (
	"errors"
	"fmt"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// readImports makes the candidates of --adopt: the program as it is, and then each import.
// Any import can act as each of them, or be turned off.
func (p *Parser) readImports() error {
	spec := &p.Spec
	switch flag := p.firstGiven("procs", "vary", "check"); {
	case flag != "":
		return fmt.Errorf("--adopt chooses the candidates itself; leave out %s", flag)
	case spec.MemoryBytes == 0:
		return errors.New("--adopt needs one memory limit, since the heap budget is a share of it; give the one that production has, as in --memory 512Mi")
	case len(p.builds) > 2:
		return errors.New("--adopt takes at most two builds: today's, and then one with the import")
	}
	today := results.Candidate{Name: "today", Env: []string{"FITPROCS_MODE=off"}}
	var withImport results.Build
	if len(p.builds) > 0 {
		today.Build, today.Env, withImport = p.builds[0], nil, p.builds[1]
	}
	// Adopting an import includes dropping whatever sets the same values today.
	as := func(name, mode, budget string) results.Candidate {
		return results.Candidate{Name: name, Build: withImport, Env: []string{mode, "FITPROCS_HEAP_BUDGET=" + budget, "FITPROCS_OVERRIDE=env,program"}}
	}
	const follow = "FITPROCS_MODE=follow"
	spec.Candidates, spec.KeepProcs = []results.Candidate{today, as("auto", follow, "off"), as("heapbudget", follow, "on")}, true
	if spec.CPUs > 0 { // without a limit it does what heapbudget does
		spec.Candidates = append(spec.Candidates, as("adaptive", results.AdaptiveMode, "on"))
	}
	return nil
}
