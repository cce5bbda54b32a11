package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// A document is what the terminal, Markdown and HTML all say. Its text is free
// of control characters; each format adds its own escaping.
type document struct {
	Subject  string   // what was done to what, under which CPU limit
	Changes  *changes // nil unless it is a sweep of two builds
	Sections []*section
	Warnings []string
	Notes    []string // how to read the figures
	Setup    []field
	Command  string // may have several lines

	shortSubject string // for a chart
	cpuLimit     float64
}

// A section covers one load.
type section struct {
	Title, Headline string
	Reasons         []string
	HasWinner       bool
	Snippets        []field // settings to paste, which may have several lines
	Tables          []table
	Charts          []chartFile

	load *analysis.Load
}

type field struct{ Name, Value string }

func newDocument(r *results.Results) *document {
	sweep := analysis.Analyze(r)
	name := cli.Printable(programName(r.Plan))
	doc := &document{Subject: "Sweep of " + name + " with no CPU limit", shortSubject: name + ", no CPU limit", Notes: notes(r), Setup: setupFields(r), cpuLimit: r.Plan.CPUs}
	if r.Plan.Objective != nil {
		doc.Subject, doc.shortSubject = "Sizing of "+name, name
	} else if doc.cpuLimit > 0 {
		doc.Subject, doc.shortSubject = "Sweep of "+name+" with a CPU limit of "+quantity.FormatNumber(doc.cpuLimit), name+", "+quantity.FormatCPU(doc.cpuLimit)
	}
	doc.Command = strings.Join(printable(strings.Split(r.Command, "\n")), "\n")
	doc.Changes = changesWithin(r)
	for _, l := range sweep.Loads {
		doc.Sections = append(doc.Sections, &section{
			Title: cli.Printable(describe(l.LoadSpec)), Headline: cli.Printable(l.Headline), Reasons: printable(l.Reasons),
			HasWinner: l.Winner != nil, Snippets: snippets(r.Plan, l), Tables: tablesOf(r.Plan, l), load: l,
		})
	}
	for _, w := range sweep.Warnings {
		if w.Load != "" && len(sweep.Loads) > 1 {
			w.Message = results.LoadLabel(w.Load) + ": " + w.Message
		}
		doc.Warnings = append(doc.Warnings, cli.Printable(w.Message))
	}
	return doc
}

func printable(texts []string) []string {
	safe := make([]string, len(texts))
	for i, text := range texts {
		safe[i] = cli.Printable(text)
	}
	return safe
}

func programName(p results.Plan) string {
	var builds []string
	for _, c := range p.Candidates {
		if c.Build.Name != "" && !slices.Contains(builds, c.Build.Name) {
			builds = append(builds, c.Build.Name)
		}
	}
	switch {
	case len(builds) > 0:
		return strings.Join(builds, " and ")
	case p.CopyOf != "":
		return p.CopyOf
	case p.Workload != "":
		return "workload " + p.Workload
	case len(p.Program) > 0 && p.Image == "": // with an image, those are its arguments
		return p.Program[0][strings.LastIndexAny(p.Program[0], `/\`)+1:]
	}
	return cmp.Or(p.Image, "a program")
}

// describe gives a load's name, and the settings that the name does not show.
func describe(l results.LoadSpec) string {
	name := results.LoadLabel(l.Name)
	var parts []string
	switch l.Kind {
	case results.Closed:
		parts = append(parts, results.LoadLabel(results.FullLoadName))
	case results.Open:
		parts = append(parts, fmt.Sprintf("%g/s", l.Rate), map[string]string{"even": "even arrivals", "poisson": "Poisson arrivals"}[l.Arrivals])
		if l.Burst > 1 {
			parts = append(parts, fmt.Sprintf("bursts of %d", l.Burst))
		}
	}
	if l.Connections > 0 {
		parts = append(parts, map[results.Kind]string{results.Open: "up to "}[l.Kind]+cli.Count(l.Connections, "connection"))
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	return strings.Join(append([]string{name}, parts...), ", ")
}

// SizingNames explains the names of a sizing's candidates.
const SizingNames = `A candidate such as "0.5 CPU: 2" is a CPU limit of 0.5 with GOMAXPROCS=2.`

// PoissonNote explains why a run's throughput is not the rate that was asked for, or
// returns "" if the plan has no random arrivals.
func PoissonNote(p results.Plan) string {
	if !slices.ContainsFunc(p.Loads, func(l results.LoadSpec) bool { return l.Arrivals == "poisson" }) {
		return ""
	}
	return "Requests come at random times, so a run may send more or fewer than the rate says."
}

func notes(r *results.Results) []string {
	all := []string{"Figures are medians over runs, with 95% intervals in brackets."}
	if r.Plan.Objective != nil {
		all = []string{
			fmt.Sprintf("Figures are medians over runs. Those from %d runs or more have a 95%% interval in brackets.", analysis.IntervalRounds),
			"The search leaves out any run that the answer does not need.", SizingNames,
		}
	} else if r.Plan.Rounds < analysis.IntervalRounds {
		all[0] = fmt.Sprintf("Figures are medians over runs; their 95%% intervals need %d rounds.", analysis.IntervalRounds)
	}
	if note := PoissonNote(r.Plan); note != "" {
		all = append(all, note)
	}
	if n := r.Machine.CPUs; n > 0 && slices.ContainsFunc(r.Plan.Candidates, func(c results.Candidate) bool { return c.GOMAXPROCS > n }) {
		all = append(all, fmt.Sprintf("This machine has %s. A higher GOMAXPROCS behaves as on a larger host only in part: no more threads than that can run at once.", cli.Count(n, "usable CPU")))
	}
	return all
}

func setupFields(r *results.Results) []field {
	m, p := r.Machine, r.Plan
	var all []field
	add := func(name string, parts ...string) {
		parts = slices.DeleteFunc(parts, func(s string) bool { return s == "" })
		if len(parts) > 0 {
			all = append(all, field{name, cli.Printable(strings.Join(parts, ", "))})
		}
	}
	add("Program", cli.ShellWords(p.Program), formatIfSet("image %s", p.Image), formatIfSet("entry point %s", p.Entrypoint), formatIfSet("a copy of %s", p.CopyOf))
	add("Container", formatIfSet("network %s", p.Network), formatIfSet("volumes %s", strings.Join(p.Volumes, " ")))
	add("Before each run", p.BeforeRun)
	add("Environment", slices.Clone(p.Env)...)
	for _, c := range p.Candidates {
		if p.Objective == nil {
			add("Candidate "+cli.Printable(c.Name), append([]string{c.Build.Program, c.Build.Image}, c.Env...)...)
		}
	}
	add("Limits", formatIfSet("CPU limit %g", p.CPUs), formatIfSet("period %g ms", p.PeriodMs), formatIfSet("memory %.0f MiB", float64(p.MemoryBytes)/(1<<20)), formatIfSet("runner: %s", cmp.Or(m.Runner, p.Runner)))
	var requests []string
	for _, request := range p.Requests {
		text := request.Label()
		if len(p.Requests) > 1 {
			text += fmt.Sprintf(" (weight %g)", request.Weight)
		}
		requests = append(requests, text)
	}
	rounds := cli.Count(p.Rounds, "shuffled round")
	if p.Objective != nil {
		rounds = fmt.Sprintf("%d in all, of at most %d for each candidate", r.RunCount(), p.Rounds)
	}
	add("Load", append(requests, map[bool]string{true: "HTTP/2"}[p.HTTP2], formatIfSet("load generator: %s", p.Driver), p.LoadCommand)...)
	add("Runs", rounds, formatIfSet("%g s for each run", p.DurationS), formatIfSet("loads taking turns of %g s", p.AlternateS), formatIfSet("%g s of warm-up", p.WarmupS))
	add("Hardware", m.CPUModel, formatIfSet("CPUs: %d", m.CPUs), formatIfSet("%.1f GiB", float64(m.MemoryBytes)/(1<<30)))
	add("CPUs", formatIfSet("program on %s", m.ProgramCPUs), formatIfSet("load generator on %s", m.GeneratorCPUs))
	add("Nodes", formatIfSet("program on %s", m.Node), formatIfSet("load generator on %s", m.GeneratorNode))
	add("Software", strings.Trim(m.OS+"/"+m.Arch, "/"), formatIfSet("kernel %s", m.Kernel), m.GoVersion, formatIfSet("fitprocs %s", r.Version))
	if !r.Started.IsZero() {
		add("Started", r.Started.UTC().Format(time.DateTime+" UTC"))
	}
	return all
}

// formatIfSet formats v, unless it is the zero value.
func formatIfSet[T comparable](format string, v T) string {
	var zero T
	if v == zero {
		return ""
	}
	return fmt.Sprintf(format, v)
}
