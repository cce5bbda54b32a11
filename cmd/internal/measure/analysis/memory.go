package analysis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/internal/policy"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

const mebibyte = 1 << 20

const (
	// The first limit to be tested is firstMargin times the need. A limit stands if its own
	// run leaves leastMargin times the need, and fills no more than fullShare of it.
	firstMargin, leastMargin, fullShare = 1.5, 1.25, 0.95
	// Each further limit is at least limitStep times the one before.
	limitStep = 1.25
	// With less than minLimit, Go's smallest heap does not fit under GOMEMLIMIT.
	minLimit = 16 * mebibyte
	// A limit that the user gave is tested twice at most, in case the first miss was noise.
	maxBlocks, maxGivenBlocks = 5, 2
	// The run that tries more memory has twice the limit, or minExtra more.
	minExtra = 96 * mebibyte

	// MaxMemoryRuns is the most runs that choosing a memory limit takes.
	MaxMemoryRuns = maxBlocks + 2
)

// A MemoryStep asks for a memory run.
type MemoryStep struct {
	Purpose results.Purpose
	Block   results.Block
	// LeastS is how long an earlier run took to level off, which this one must last too.
	LeastS float64
}

// MemorySearch is the state of the search for a memory limit. One run finds what the program
// needs. The settings that follow from that are then run, with a higher limit after each miss.
type MemorySearch struct {
	// Runs are those of the chosen candidate.
	Runs []JudgedRun
	// Tested is the run of the block to print, or nil. More is the run with more memory, or nil.
	Tested, More *JudgedRun

	next *MemoryStep
}

// JudgedRun is a memory run, with what it shows.
type JudgedRun struct {
	results.MemoryRun
	Use
	IsRising bool
	// Miss says what was wrong with the run, in words that can follow "it", or is "".
	Miss string

	missedObjective bool
}

// Use divides up a run's memory at its peak, in bytes.
type Use struct {
	// Held is Need and Garbage together. Mapped files come on top.
	Held, Need, Garbage, Mapped int64
	// Outside is the part of Need that other processes and files in memory hold.
	Outside int64
}

func useOf(m results.MemoryRun) Use {
	top := results.Highest(m.Samples)
	var heap results.Heap
	if m.Heap != nil {
		heap = *m.Heap
	}
	u := Use{Held: top.HeldBytes, Mapped: top.MappedBytes, Outside: m.OutsideBytes}
	// Only what a collection has freed counts as garbage, less what Go's rounding may hide.
	freed := max(heap.Bytes-heap.LiveBytes-mebibyte, 0)
	// Heap that was never touched is not held, but GOMEMLIMIT must still cover it.
	u.Need = max(u.Held-freed, heap.LiveBytes+u.Outside)
	u.Garbage = max(u.Held-u.Need, 0)
	return u
}

func (s *Size) searchMemory(r *results.Results) *MemorySearch {
	m := &MemorySearch{}
	for _, run := range r.MemoryRuns {
		if judged := s.judgeMemoryRun(run); run.Run.Candidate == s.Choice.Name && !judged.gaveUpSooner(r) {
			m.Runs = append(m.Runs, judged)
		}
	}
	if len(m.Runs) == 0 {
		m.next = &MemoryStep{Purpose: results.FindNeed, Block: s.searchedBlock()}
		return m
	}
	first := &m.Runs[0]
	if first.Run.Failure != "" || first.IsRising || first.Held == 0 {
		return m
	}
	blocks := 0
	for i := range m.Runs {
		switch run := &m.Runs[i]; {
		case run.Purpose == results.TryMore:
			m.More = run
		case run.Miss == "" && (run.Purpose == results.TestBlock || r.Plan.MemoryBytes > 0 && isSameBlock(run.Block, s.blockWithin(*first, r.Plan.MemoryBytes))):
			m.Tested = run
		case run.Purpose == results.TestBlock:
			blocks++
		}
	}
	if m.Tested == nil {
		m.next = s.nextBlock(m.Runs, blocks)
	} else if m.More == nil {
		m.next = tryMore(r.Machine, *m.Tested)
	}
	return m
}

func (s *Size) judgeMemoryRun(run results.MemoryRun) JudgedRun {
	p := s.objective.Plan
	j := JudgedRun{MemoryRun: run, Use: useOf(run), IsRising: p.Loads[0].Kind != results.Batch && isRising(run.Samples)}
	j.Miss, _ = s.objective.miss(run.Run, s.Choice.CPUs, p.Loads[0].Rate)
	j.missedObjective = j.Miss != "" && run.Run.Failure == ""
	limit := float64(run.Block.MemoryBytes)
	switch {
	case j.Miss != "":
	case p.Objective.DeadlineS > 0 && *cmp.Or(CPUTime.Of(run.Run), new(0.0)) > s.Choice.CPUs*p.Objective.DeadlineS:
		j.Miss = "took more CPU time than its request would give it before the deadline"
	case j.IsRising && run.Purpose != results.TryMore:
		j.Miss = "had memory that was still rising"
	case run.Purpose == results.TestBlock && p.MemoryBytes == 0 && (limit < leastMargin*float64(j.Need) || float64(j.Held) > fullShare*limit):
		j.Miss = "left too little memory to spare"
	}
	return j
}

// gaveUpSooner reports whether the run is from before the user raised the wait and resumed.
func (j JudgedRun) gaveUpSooner(r *results.Results) bool {
	return j.IsRising && j.Purpose != results.TryMore && j.Run.Failure == "" &&
		j.length() < LongestMemoryRun(r.Plan)-MemoryTurn(r.Plan) && fitsMachine(r.Machine, j.Held)
}

// nextBlock returns the next block to test, or nil if no other would do better.
func (s *Size) nextBlock(runs []JudgedRun, tried int) *MemoryStep {
	p := s.objective.Plan
	first, last := runs[0], runs[len(runs)-1]
	limit := p.MemoryBytes
	switch {
	case tried >= maxBlocks || limit > 0 && tried >= maxGivenBlocks:
		return nil
	case tried > 0 && (last.IsRising && last.Run.Failure == "" || first.missedObjective && last.missedObjective && limit == 0): // the limit was not the cause
		return nil
	case limit == 0:
		limit = max(limitFor(max(first.Need, last.Need), first.Mapped), quantity.RoundUpMemory(limitStep*float64(last.Block.MemoryBytes)))
	}
	return &MemoryStep{results.TestBlock, s.blockWithin(first, limit), first.LengthS()}
}

func limitFor(need, mapped int64) int64 {
	return quantity.RoundUpMemory(max(firstMargin*float64(need)+float64(mapped), minLimit))
}

// searchedBlock returns the settings that the choice had in the search.
func (s *Size) searchedBlock() results.Block {
	p := s.objective.Plan
	return results.Block{CPURequest: s.Choice.CPUs, CPULimit: s.Choice.CPUs, MemoryBytes: p.MemoryBytes, Env: s.Choice.Environment()}
}

// cpuBlock returns the settings to print, apart from memory.
func (s *Size) cpuBlock() results.Block {
	p := s.objective.Plan
	b, c := s.searchedBlock(), s.Choice
	live := c.Runs[0].Live
	switch {
	case p.NoCPULimit:
		// With no limit to go by, Go would run as many threads as the node has CPUs.
		if b.CPULimit = 0; c.GOMAXPROCS == 0 && live != nil {
			b.Env = append([]string{"GOMAXPROCS=" + strconv.Itoa(live.GOMAXPROCS)}, b.Env...)
		}
	case live != nil && live.HasImport():
		// The import would choose this value, and the variable would keep it from following a resize.
		fitted := fmt.Sprint("GOMAXPROCS=", math.Ceil(c.CPUs))
		b.Env = slices.DeleteFunc(slices.Clone(b.Env), func(entry string) bool { return entry == fitted })
	}
	return b
}

// blockWithin returns the settings to print for a memory limit.
func (s *Size) blockWithin(first JudgedRun, limit int64) results.Block {
	b := s.cpuBlock()
	b.MemoryBytes = limit
	if needsGOMEMLIMIT(first, limit) {
		b.Env = append(slices.Clone(b.Env), gomemlimitFor(limit, first.Use))
	}
	return b
}

// needsGOMEMLIMIT reports whether it is a Go program that nothing would keep under the limit.
func needsGOMEMLIMIT(first JudgedRun, limit int64) bool {
	live := first.Run.Live
	if live == nil {
		return first.Heap != nil
	}
	had, err := strconv.ParseInt(live.GOMEMLIMIT, 10, 64)
	// With no memory limit the import sets none, so a value that was there is the program's own.
	if live.HasImport() && (err != nil || first.Block.MemoryBytes > 0) {
		return false
	}
	return err != nil || float64(had)+float64(first.Outside) > fullShare*float64(limit)
}

func gomemlimitFor(limit int64, use Use) string {
	return fmt.Sprintf("GOMEMLIMIT=%dMiB", max(policy.DefaultMemory(limit)-use.Outside, minLimit/2)/mebibyte)
}

func isSameBlock(a, b results.Block) bool {
	return a.CPULimit == b.CPULimit && a.MemoryBytes == b.MemoryBytes && slices.Equal(a.Env, b.Env)
}

// tryMore returns a run whose garbage may fill a higher limit, or nil if that would tell
// nothing or could exhaust the machine.
func tryMore(machine results.Machine, tested JudgedRun) *MemoryStep {
	b := tested.Block
	b.MemoryBytes = quantity.RoundUpMemory(float64(b.MemoryBytes + max(b.MemoryBytes, minExtra)))
	if tested.Heap == nil || !fitsMachine(machine, b.MemoryBytes) {
		return nil
	}
	b.Env = slices.DeleteFunc(slices.Clone(b.Env), func(entry string) bool {
		return strings.HasPrefix(entry, "GOMEMLIMIT=") || strings.HasPrefix(entry, "GOGC=")
	})
	b.Env = append(b.Env, "GOGC=off", gomemlimitFor(b.MemoryBytes, tested.Use))
	return &MemoryStep{results.TryMore, b, tested.LengthS()}
}

// fitsMachine leaves half of the machine's memory to everything else.
func fitsMachine(m results.Machine, bytes int64) bool {
	return m.MemoryBytes == 0 || bytes <= m.MemoryBytes/2
}

// Block returns the settings to paste. It has a memory limit only if that has been tested.
func (s *Size) Block() results.Block {
	p := s.objective.Plan
	b := s.cpuBlock()
	switch {
	case s.Memory != nil && s.Memory.Tested != nil:
		return s.Memory.Tested.Block
	case p.MemoryWaitS > 0:
		b.MemoryBytes = 0
	}
	return b
}
