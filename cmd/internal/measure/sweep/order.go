package sweep

import (
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// A trial is one start of the program. It gives a run for each of its loads.
type trial struct {
	round     int
	candidate int // index in the plan
	loads     []results.LoadSpec
	// seed is the round's, so that every candidate gets requests at the same times.
	seed uint64
	// rate, if it is set, replaces the load's in a search for the highest that holds.
	rate float64
	// memory is set for a run that sizes memory.
	memory *memoryWatch
}

// schedule returns the trials that r still needs, and their number. A search
// chooses each from the runs so far, and its number is 0.
func schedule(r *results.Results) (iter.Seq[trial], int) {
	if r.Plan.Objective == nil {
		trials := pending(r.Plan, r.Runs)
		return slices.Values(trials), len(trials)
	}
	return func(yield func(trial) bool) {
		for next := analysis.NextSizingRun(r); next != nil; next = analysis.NextSizingRun(r) {
			if !yield(trial{next.Round, indexOf(r.Plan, next.Candidate), r.Plan.Loads, roundRandom(r.Plan, next.Round).Uint64(), next.Rate, newMemoryWatch(next.Memory)}) {
				return
			}
		}
	}, 0
}

func indexOf(plan results.Plan, candidate string) int {
	return slices.IndexFunc(plan.Candidates, func(c results.Candidate) bool { return c.Name == candidate })
}

func roundRandom(plan results.Plan, round int) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(plan.Seed), uint64(round)))
}

// pending returns the trials of a plan that have no runs yet. Every round has each
// trial once, in a random order, so that a drift in the machine's speed favours no
// candidate.
func pending(plan results.Plan, done []results.Run) []trial {
	type slot struct {
		round           int
		candidate, load string
	}
	finished := map[slot]bool{}
	for _, run := range done {
		finished[slot{run.Round, run.Candidate, run.Load}] = true
	}
	together := 1
	if plan.AlternateS > 0 {
		together = len(plan.Loads)
	}
	var trials []trial
	for round := 1; round <= plan.Rounds; round++ {
		random := roundRandom(plan, round)
		seed := random.Uint64()
		var batch []trial
		for candidate := range plan.Candidates {
			for loads := range slices.Chunk(plan.Loads, together) {
				batch = append(batch, trial{round: round, candidate: candidate, loads: loads, seed: seed})
			}
		}
		random.Shuffle(len(batch), func(i, j int) { batch[i], batch[j] = batch[j], batch[i] })
		trials = append(trials, slices.DeleteFunc(batch, func(t trial) bool {
			return finished[slot{round, plan.Candidates[t.candidate].Name, t.loads[0].Name}]
		})...)
	}
	return trials
}
