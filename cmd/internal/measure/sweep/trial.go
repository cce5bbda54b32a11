package sweep

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/process"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

// output watches what a program prints.
type output struct {
	process.Tail
	tracesGC bool
	memory   *memoryWatch
	// gc gathers the garbage collections of the load being measured, if any.
	gc atomic.Pointer[gcStats]
	// watch, if it is set, gets the other lines.
	watch func(line []byte)
}

func (o *output) line(line []byte) {
	if o.tracesGC {
		if cycle, ok := parseGCTrace(line); ok {
			o.memory.addCycle(cycle.Heap)
			if stats := o.gc.Load(); stats != nil {
				stats.Add(cycle)
			}
			return
		}
	}
	o.AddLine(line)
	if o.watch != nil {
		o.watch(line)
	}
}

func (o *output) newGCStats() *gcStats {
	if !o.tracesGC {
		return nil
	}
	return newGCStats()
}

// measure starts the program once, and returns a run for each of the trial's
// loads. It returns finished runs even with an error, which is then one of cleaning up.
func (s *session) measure(ctx context.Context, t trial) ([]results.Run, error) {
	out := &output{tracesGC: s.launch(t).TraceGC, memory: t.memory}
	measure := s.measureServer
	if s.IsBatch() {
		measure = s.measureBatch
	}
	runs, err := measure(ctx, t, out)
	if f, ok := errors.AsType[testbed.Failure](err); ok {
		return nil, testbed.Failure{Err: out.Explain(f.Err)}
	}
	return runs, err
}

func (s *session) launch(t trial) testbed.Launch {
	if t.memory != nil {
		return s.launchOf(t.candidate, t.memory.Block)
	}
	return s.launches[t.candidate]
}

// withProgram starts a trial's program, calls use, and stops it.
func (s *session) withProgram(ctx context.Context, t trial, out *output, use func(testbed.Instance) ([]results.Run, error)) ([]results.Run, error) {
	launch := s.launch(t)
	launch.Output = out.line
	program, err := s.bed.Start(ctx, launch)
	if err != nil {
		return nil, err
	}
	var runs []results.Run
	if err = s.checkSameProgram(t, program.ProgramID()); err == nil {
		runs, err = use(program)
	}
	for i := range runs {
		runs[i].ProgramID = program.ProgramID()
	}
	return runs, cmp.Or(program.Stop(), err)
}

// checkSameProgram returns an error if the program was rebuilt since the earlier
// runs, so that the figures of two builds are never mixed.
func (s *session) checkSameProgram(t trial, id string) error {
	builds := map[string]results.Build{}
	for _, c := range s.results.Plan.Candidates {
		builds[c.Name] = c.Build
	}
	for _, run := range s.results.Runs {
		if run.ProgramID != "" && id != "" && run.ProgramID != id && builds[run.Candidate] == s.results.Plan.Candidates[t.candidate].Build {
			return ErrProgramChanged
		}
	}
	return nil
}

// ErrProgramChanged ends a sweep whose program is not the one that its earlier runs measured.
var ErrProgramChanged = errors.New("the program has changed since the saved runs, so new runs cannot be added to them; sweep it into another --out, and compare the two with fitprocs compare")
