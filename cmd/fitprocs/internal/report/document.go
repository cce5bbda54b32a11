package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/analysis"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
)

// A document is what the terminal, Markdown and HTML all say. Its text is free
// of control characters; each format adds its own escaping.
type document struct {
	Subject  string // what was done to what, under which quota
	Sections []*section
	Warnings []string
	Notes    []string // how to read the figures
	Facts    []fact
	Command  string // may have several lines

	shortSubject string // for a chart
	quota        float64
}

// A section covers one load.
type section struct {
	Title, Headline string
	Reasons         []string
	HasWinner       bool
	Snippets        []fact // settings to paste, which may have several lines
	Tables          []table
	Charts          []chartFile

	load *analysis.Load
}

type fact struct{ Name, Value string }

func newDocument(r *results.Results) *document {
	sweep := analysis.Analyze(r)
	name := cli.Printable(programName(r.Plan))
	doc := &document{Subject: "Sweep of " + name + " with no CPU quota", shortSubject: name + ", no quota", Notes: notes(r), Facts: facts(r), quota: r.Plan.CPUs}
	if r.Plan.Objective != nil {
		doc.Subject, doc.shortSubject = "Sizing of "+name, name
	} else if doc.quota > 0 {
		doc.Subject, doc.shortSubject = "Sweep of "+name+" under a quota of "+cpus(doc.quota), name+", "+cpus(doc.quota)
	}
	doc.Command = strings.Join(printable(strings.Split(r.Command, "\n")), "\n")
	for _, l := range sweep.Loads {
		doc.Sections = append(doc.Sections, &section{
			Title: cli.Printable(describe(l.LoadSpec)), Headline: cli.Printable(l.Headline), Reasons: printable(l.Reasons),
			HasWinner: l.Winner != nil, Snippets: snippets(r.Plan, l), Tables: tablesOf(l), load: l,
		})
	}
	for _, w := range sweep.Warnings {
		if w.Load != "" && len(sweep.Loads) > 1 {
			w.Message = w.Load + ": " + w.Message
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
	case len(p.Program) > 0:
		return p.Program[0][strings.LastIndexAny(p.Program[0], `/\`)+1:]
	}
	return cmp.Or(p.Image, "a program")
}

func cpus(n float64) string {
	if n > 1 {
		return fmt.Sprintf("%g CPUs", n)
	}
	return fmt.Sprintf("%g CPU", n)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// describe gives a load's name, and what the name leaves unsaid.
func describe(l results.LoadSpec) string {
	var parts []string
	switch l.Kind {
	case results.Closed:
		parts = append(parts, "closed loop")
	case results.Open:
		parts = append(parts, fmt.Sprintf("%g/s", l.Rate), map[string]string{"even": "even arrivals", "poisson": "Poisson arrivals"}[l.Arrivals])
		if l.Burst > 1 {
			parts = append(parts, fmt.Sprintf("bursts of %d", l.Burst))
		}
	}
	if l.Connections > 0 {
		parts = append(parts, map[results.Kind]string{results.Open: "up to "}[l.Kind]+plural(l.Connections, "connection"))
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return strings.Contains(l.Name, part) })
	return strings.Join(append([]string{l.Name}, parts...), ", ")
}

func notes(r *results.Results) []string {
	all := []string{"Figures are medians over runs, with 95% intervals in brackets."}
	if r.Plan.Objective != nil {
		all[0] = "Figures are medians over runs. The search runs a candidate only as often as the answer needs."
	} else if r.Plan.Rounds < analysis.IntervalRounds {
		all[0] = fmt.Sprintf("Figures are medians over runs; their 95%% intervals need %d rounds.", analysis.IntervalRounds)
	}
	if n := r.Machine.CPUs; n > 0 && slices.ContainsFunc(r.Plan.Candidates, func(c results.Candidate) bool { return c.GOMAXPROCS > n }) {
		all = append(all, fmt.Sprintf("A GOMAXPROCS above this machine's %s imitates a big host's scheduler, not its parallelism.", cpus(float64(n))))
	}
	return all
}

func facts(r *results.Results) []fact {
	m, p := r.Machine, r.Plan
	var all []fact
	add := func(name string, parts ...string) {
		if parts = slices.DeleteFunc(parts, func(s string) bool { return s == "" }); len(parts) > 0 {
			all = append(all, fact{name, cli.Printable(strings.Join(parts, ", "))})
		}
	}
	var program []string
	for _, word := range p.Program {
		program = append(program, cli.ShellQuote(word))
	}
	add("Program", strings.Join(program, " "), given("image %s", p.Image), given("entry point %s", p.Entrypoint), given("a copy of %s", p.CopyOf))
	add("Container", given("network %s", p.Network), given("volumes %s", strings.Join(p.Volumes, " ")))
	add("Before each run", p.BeforeRun)
	add("Environment", slices.Clone(p.Env)...)
	for _, c := range p.Candidates {
		if p.Objective == nil {
			add("Candidate "+cli.Printable(c.Name), append([]string{c.Build.Program, c.Build.Image}, c.Env...)...)
		}
	}
	add("Limits", given("CPU quota %g", p.CPUs), given("period %g ms", p.PeriodMs), given("memory %.0f MiB", float64(p.MemoryBytes)/(1<<20)), given("runner: %s", cmp.Or(m.Runner, p.Runner)))
	requests, rounds := []string{strings.TrimSpace(p.Method + " " + p.URL)}, plural(p.Rounds, "shuffled round")
	for i, request := range p.Requests {
		requests = append(requests[:i], fmt.Sprintf("%s %s (weight %g)", request.Method, request.URL, request.Weight))
	}
	if p.Objective != nil {
		rounds = fmt.Sprintf("%d in all, of at most %d for each candidate", len(r.Runs)+len(r.RateRuns), p.Rounds)
	}
	add("Load", append(requests, given("driver: %s", p.Driver), p.LoadCommand)...)
	add("Runs", rounds, given("%g s a run", p.DurationS), given("loads taking turns of %g s", p.AlternateS), given("%g s of warm-up", p.WarmupS))
	add("Hardware", m.CPUModel, given("CPUs: %d", m.CPUs), given("%.1f GiB", float64(m.MemoryBytes)/(1<<30)))
	add("Cores", given("program on %s", m.ProgramCPUs), given("generator on %s", m.GeneratorCPUs))
	add("Nodes", given("program on %s", m.Node), given("generator on %s", m.GeneratorNode))
	add("Software", strings.Trim(m.OS+"/"+m.Arch, "/"), given("kernel %s", m.Kernel), m.GoVersion, given("fitprocs %s", r.Version))
	if !r.Started.IsZero() {
		add("Started", r.Started.UTC().Format(time.DateTime+" UTC"))
	}
	return all
}

// given formats v, unless it is the zero value.
func given[T comparable](format string, v T) string {
	var zero T
	if v == zero {
		return ""
	}
	return fmt.Sprintf(format, v)
}
