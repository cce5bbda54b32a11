package verdict

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/e2e/differential/program"
)

// Most deaths are found above highShare, so a run should have many such programs.
const highShare = 0.70

// String gives the results in one line.
func (o Outcome) String() string {
	first := o.Runs[program.Plain][0]
	if o.Band() == DiesAnyway {
		return "plain died: " + first.Death
	}
	text := fmt.Sprintf("plain %.1f%%, %.2fs of CPU", 100*o.share(), first.CPUSeconds)
	if runs := len(o.Runs[program.Plain]); runs > 1 {
		text += fmt.Sprintf(", highest %.1f%%, died %d of %d", 100*o.highestShare(), o.deaths(program.Plain), runs)
	}
	for _, name := range o.Rules.Imports {
		runs := o.Runs[name]
		death := slices.IndexFunc(runs, func(r Run) bool { return r.Death != "" })
		if death >= 0 {
			text += fmt.Sprintf("; %s died %d of %d (%s)", name, o.deaths(name), len(runs), runs[death].Death)
		} else {
			text += fmt.Sprintf("; %s %.2fx", name, o.cpuRatio(name))
		}
	}
	return text
}

// Report gives a table for each band, and then the programs that deserve a look.
func Report(outcomes []Outcome) string {
	var b strings.Builder
	for _, band := range []Band{Promised, Upper, DiesAnyway} {
		members := filter(outcomes, func(o Outcome) bool { return o.Band() == band })
		fmt.Fprintf(&b, "%s: %d of %d programs", band, len(members), len(outcomes))
		if band == Promised {
			high := filter(members, func(o Outcome) bool { return o.share() > highShare })
			fmt.Fprintf(&b, ", %d of them above %.0f%%", len(high), 100*highShare)
		}
		b.WriteString("\n")
		if band != DiesAnyway && len(members) > 0 {
			table(&b, members)
		}
	}
	list(&b, "Dead without the library", filter(outcomes, func(o Outcome) bool { return o.Band() == DiesAnyway }))
	list(&b, "Moved to the upper band by their reruns", filter(outcomes, Outcome.moved))
	list(&b, "Dead with an import in the upper band", filter(outcomes, func(o Outcome) bool {
		return o.Band() == Upper && o.died() && !o.moved()
	}))
	list(&b, "FAILED", filter(outcomes, Outcome.Failed))
	return b.String()
}

func table(b *strings.Builder, outcomes []Outcome) {
	const row = "  %-10s  %6v  %10s  %9s\n"
	fmt.Fprintf(b, row, "import", "deaths", "median CPU", "worst CPU")
	for _, name := range outcomes[0].Rules.Imports {
		var ratios []float64
		for _, o := range outcomes {
			if ratio := o.cpuRatio(name); ratio > 0 {
				ratios = append(ratios, ratio)
			}
		}
		middle, worst := "-", "-"
		if len(ratios) > 0 {
			middle, worst = fmt.Sprintf("%.2fx", median(ratios)), fmt.Sprintf("%.2fx", slices.Max(ratios))
		}
		dead := filter(outcomes, func(o Outcome) bool { return o.deaths(name) > 0 })
		fmt.Fprintf(b, row, name, len(dead), middle, worst)
	}
}

func list(b *strings.Builder, title string, outcomes []Outcome) {
	if len(outcomes) > 0 {
		fmt.Fprintf(b, "%s: %d\n", title, len(outcomes))
	}
	for _, o := range outcomes {
		fmt.Fprintf(b, "  %v\n    %v\n", o.Spec, o)
	}
}

func filter(outcomes []Outcome, keep func(Outcome) bool) []Outcome {
	return slices.DeleteFunc(slices.Clone(outcomes), func(o Outcome) bool { return !keep(o) })
}
