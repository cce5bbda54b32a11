package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// Worth is what a fix can gain. It is zero where no loss was seen.
type Worth struct {
	Kills int     `json:"kills,omitempty"` // for lack of memory
	CPUs  float64 `json:"cpus,omitempty"`  // saved, or put to use
	// Waiting is the seconds a second that threads were throttled or waited for a CPU.
	Waiting    float64   `json:"waiting,omitempty"`
	ExtraBytes int64     `json:"extra_bytes,omitempty"` // the memory that the gain costs
	Certainty  Certainty `json:"certainty"`
}

// Certainty says how sure a [Worth] is.
type Certainty string

// The certainties, surest first.
const (
	Counted   Certainty = "measured"  // the loss was seen, and the fix ends some or all of it
	Estimated Certainty = "estimated" // from what was seen, by a rule that has been tested
	Guessed   Certainty = "guessed"   // it depends on load that cannot be seen
)

var certainties = []Certainty{Counted, Estimated, Guessed}

// Plus returns the sum, which is only as sure as its least sure part. An unknown
// certainty of v is dropped.
func (w Worth) Plus(v Worth) Worth {
	if slices.Index(certainties, v.Certainty) > slices.Index(certainties, w.Certainty) {
		w.Certainty = v.Certainty
	}
	return Worth{w.Kills + v.Kills, w.CPUs + v.CPUs, w.Waiting + v.Waiting, w.ExtraBytes + v.ExtraBytes, w.Certainty}
}

// WorthOf returns what the fixes of the findings are worth together.
func WorthOf(findings []Finding) (total Worth) {
	for _, f := range findings {
		total = total.Plus(f.Worth)
	}
	return total
}

// MostWorthFirst orders two things by their worst finding and the worth of their fixes.
// Faults go before mere chances to save, and within each the larger worth goes first. A CPU
// that is wasted counts as much as a thread that waits all the time.
func MostWorthFirst(aWorst Severity, a Worth, bWorst Severity, b Worth) int {
	faults := func(s Severity) int { return min(s.Rank(), Warning.Rank()) }
	return cmp.Or(
		cmp.Compare(faults(bWorst), faults(aWorst)),
		cmp.Compare(b.Kills, a.Kills),
		cmp.Compare(b.CPUs+b.Waiting, a.CPUs+a.Waiting),
		cmp.Compare(bWorst.Rank(), aWorst.Rank()))
}

// String is "" if there is nothing to tell.
func (w Worth) String() string {
	const least = 0.005 // would be printed as 0.00
	var gains []string
	if w.Kills > 0 {
		gains = append(gains, cli.Count(w.Kills, "kill")+" for lack of memory")
	}
	if w.CPUs >= least {
		bound := "up to"
		if w.Certainty == Estimated { // which can be too low as well
			bound = "about"
		}
		gains = append(gains, fmt.Sprintf("%s %.2f CPUs", bound, w.CPUs))
	}
	if w.Waiting >= least {
		gains = append(gains, fmt.Sprintf("up to %.0f ms of waiting a second", 1000*w.Waiting))
	}
	if len(gains) == 0 {
		return ""
	}
	text := strings.Join(gains, ", and ")
	if w.ExtraBytes > 0 {
		text += ", for " + quantity.FormatBytes(w.ExtraBytes) + " more memory"
	}
	return fmt.Sprintf("%s (%s)", text, w.Certainty)
}
