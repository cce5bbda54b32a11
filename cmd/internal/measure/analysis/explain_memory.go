package analysis

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// worthwhileShare is the least saving that single runs can show, or that is worth a change.
const worthwhileShare = 0.05

// explainMemory says what memory the program needs, and why a limit is or is not given.
func (s *Size) explainMemory(machine results.Machine) []string {
	p := s.objective.Plan
	m := s.Memory
	switch {
	case p.MemoryWaitS == 0 && s.PeakMemory() > 0:
		return []string{fmt.Sprintf("It had %s of memory at its peak. No run watched for long enough to choose a memory limit.", wholeBytes(s.PeakMemory()))}
	case m == nil || len(m.Runs) == 0 || m.Tested == nil && m.next != nil:
		return nil
	case m.Tested == nil:
		return []string{"No memory limit is given. " + m.whyNoLimit(machine)}
	}
	return []string{m.explainNeed(), m.explainTested(p), m.explainMore(p)}
}

func (m *MemorySearch) whyNoLimit(machine results.Machine) string {
	first, last := m.Runs[0], m.Runs[len(m.Runs)-1]
	under := "with no memory limit"
	if limit := last.Block.MemoryBytes; limit > 0 {
		under = "under a limit of " + wholeBytes(limit)
	}
	switch {
	case last.IsRising:
		return last.explainRise(machine)
	case first.Held == 0 && first.Run.Failure == "":
		return "The program's memory could not be read: it ended too soon, or its cgroup is not visible from here."
	case first.missedObjective && last.missedObjective:
		return fmt.Sprintf("In longer runs the service missed the objective, and memory does not seem to be the cause: %s it %s. Repeat the command with a longer --duration.", under, last.Miss)
	}
	return fmt.Sprintf("In a longer run %s, the program %s.", under, last.Miss)
}

func (j JudgedRun) explainRise(machine results.Machine) string {
	before, after, _ := halves(j.Samples)
	what, from, to := "Memory", before.HeldBytes, after.HeldBytes
	if after.LiveBytes-before.LiveBytes > to-from {
		what, from, to = "The live heap", before.LiveBytes, after.LiveBytes
	}
	text := fmt.Sprintf("%s was still rising after %v: from %s to %s in the second half of that time.", what, j.length(), quantity.FormatBytes(from), quantity.FormatBytes(to))
	if j.Run.Failure != "" {
		return text + " Then the program " + j.Miss + "."
	}
	if !fitsMachine(machine, j.Held) {
		return text + " The run was stopped there, since that is over half of the machine's memory. Look for a leak, or measure on a larger machine."
	}
	return text + " If a cache is still filling, repeat the command with --resume and a longer --memory-wait; otherwise look for a leak."
}

func (j JudgedRun) length() time.Duration { return seconds(j.LengthS()).Round(time.Second) }

// needed returns the more demanding of the run that found the need and the one that tested it.
func (m *MemorySearch) needed() Use {
	if first := m.Runs[0]; first.Need >= m.Tested.Need {
		return first.Use
	}
	return m.Tested.Use
}

func (m *MemorySearch) explainNeed() string {
	first, use := m.Runs[0], m.needed()
	text := "It needs " + wholeBytes(use.Need) + " of memory"
	if use.Outside > use.Need/10 {
		text += ", of which " + wholeBytes(use.Outside) + " is for other processes or files in memory"
	}
	switch {
	case first.Heap == nil:
		text += ". That includes any garbage, since no garbage collection was seen."
	case first.Garbage > 0:
		text += fmt.Sprintf(". Left to itself it took %s, because Go let %s of garbage build up.", wholeBytes(first.Held), wholeBytes(first.Garbage))
	default:
		text += "."
	}
	if first.Mapped > use.Need/10 {
		text += " It also has " + wholeBytes(first.Mapped) + " of files mapped."
	}
	return text
}

func (m *MemorySearch) explainTested(p results.Plan) string {
	t := m.Tested
	how := fmt.Sprintf("for %v, with memory level at the end", t.length())
	if p.Loads[0].Kind == results.Batch {
		how = "to the job's end"
	}
	text := fmt.Sprintf("The settings below held %s. They used up to %s of the memory limit of %s.", how, wholeBytes(t.Held), wholeBytes(t.Block.MemoryBytes))
	if fit := limitFor(m.needed().Need, m.Runs[0].Mapped); p.MemoryBytes > 0 && float64(fit)*limitStep < float64(p.MemoryBytes) {
		text += fmt.Sprintf(" A lower limit may do; to test one, add --memory %dMi.", fit/mebibyte)
	}
	return text
}

// CPUCost returns the figure for the CPU that a load's work takes.
func CPUCost(l results.LoadSpec) *Figure { return goalFigure(l, results.GoalCPU) }

func (m *MemorySearch) explainMore(p results.Plan) string {
	f := CPUCost(p.Loads[0])
	switch {
	case m.More == nil || f.Of(m.More.Run) == nil || f.Of(m.Tested.Run) == nil:
		return ""
	case m.More.Miss != "":
		return fmt.Sprintf("More memory did not help: in one run whose garbage could fill %s, it %s.", wholeBytes(m.More.Block.MemoryBytes), m.More.Miss)
	}
	with, without, b := *f.Of(m.More.Run), *f.Of(m.Tested.Run), m.More.Block
	verdict := "More memory would save little or no CPU"
	if saved := 1 - with/without; saved >= worthwhileShare {
		about := "about"
		if m.More.Heap == nil { // the run ended before its first collection
			about = "up to"
		}
		verdict = fmt.Sprintf("More memory would save %s %.0f%% of the CPU", about, 100*saved)
	}
	return fmt.Sprintf("%s: with a limit of %s and %s, %s was %s in place of %s. That is from one run of each.",
		verdict, wholeBytes(b.MemoryBytes), strings.Join(b.Env[max(len(b.Env)-2, 0):], " "), f.Name, f.Format(with), f.Format(without))
}

// wholeBytes rounds up to whole MiB, since no measure of memory repeats more closely.
func wholeBytes(bytes int64) string {
	return quantity.FormatBytes(int64(math.Ceil(float64(bytes)/mebibyte)) * mebibyte)
}
