package doctor

import (
	"cmp"
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/doctor"
	"github.com/fitprocs/fitprocs/cmd/internal/kube"
)

// Report is what the plugin prints. Every string in it is safe to print.
type Report struct {
	Schema     int          `json:"schema"`
	Workloads  []*Workload  `json:"workloads"` // worst first
	Unanswered []Node       `json:"unanswered_nodes"`
	Unchecked  []Unchecked  `json:"unchecked"`          // not counting those on unanswered nodes
	Checked    int          `json:"checked_containers"` // with Go programs or without
	OldestScan *time.Time   `json:"oldest_scan"`        // when it began
	Warnings   []string     `json:"warnings"`
	Worth      doctor.Worth `json:"worth,omitzero"` // of all the fixes together
}

// Workload is one container of a workload, in which a Go program runs.
type Workload struct {
	Namespace string       `json:"namespace"`
	Kind      string       `json:"kind"`
	Name      string       `json:"name"`
	Container string       `json:"container"`
	Pods      int          `json:"pods"`           // how many were checked
	Findings  []Finding    `json:"findings"`       // worst first
	Worth     doctor.Worth `json:"worth,omitzero"` // of its fix, in all its pods
	// These two are of the pod whose collector takes the most CPU time, or nil if none was read.
	Collector  *doctor.Collector  `json:"collector"`
	BudgetGain *doctor.BudgetGain `json:"heap_budget_gain"`

	fix    Fix
	advice string // the note of fix that is not needed to apply it, or ""
}

// Finding sums up all the findings with one code in a [Workload].
type Finding struct {
	Code     string          `json:"code"`
	Severity doctor.Severity `json:"severity"`
	Cause    string          `json:"cause,omitempty"`
	Summary  string          `json:"summary"`
	Message  string          `json:"message"`
	Pod      string          `json:"pod"`            // the pod where it is worst, which the message describes
	Pods     int             `json:"pods"`           // how many pods have it
	Worth    doctor.Worth    `json:"worth,omitzero"` // in all of them
	Fix      string          `json:"fix"`            // one for all of the container's findings
}

// Node is a node whose scan is missing.
type Node struct {
	Name   string `json:"name"`
	Pods   int    `json:"pods"` // of those selected
	Reason string `json:"reason"`
}

// Unchecked is a container in which a finding could have been missed.
type Unchecked struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	Container string `json:"container"`
	Reason    string `json:"reason"`
}

// Summarise groups the results by workload, without I/O. It leaves out findings
// with the codes to ignore, and puts kubectlFlags in every command.
func Summarise(s *Selection, results *Results, ignore, kubectlFlags []string) *Report {
	r := &Report{Schema: cli.Schema, Workloads: []*Workload{}, Unchecked: []Unchecked{}, Warnings: []string{}}
	r.Unanswered = append([]Node{}, results.unanswered...)
	if !results.oldestScan.IsZero() {
		r.OldestScan = &results.oldestScan
	}
	for _, warning := range s.warnings {
		r.Warnings = append(r.Warnings, cli.Printable(warning))
	}

	groups := map[kube.Ref]*group{}
	for _, pod := range s.Pods {
		for _, run := range pod.Runs {
			v, answered := results.containers[container{pod, run.Container}]
			if !run.Running() {
				v.unchecked = whyNotRunning(run)
			}
			if v.unchecked != "" {
				r.Unchecked = append(r.Unchecked, Unchecked{pod.Namespace, pod.Name, run.Container, cli.Printable(v.unchecked)})
			} else if answered {
				r.Checked++
			}
			if v.largest == nil && len(v.findings) == 0 {
				continue
			}
			w := s.workload(pod)
			if groups[w.Ref] == nil {
				groups[w.Ref] = &group{fixTarget{Workload: w, Pod: pod, Flags: kubectlFlags}, map[string][]podFindings{}}
			}
			kept := slices.DeleteFunc(slices.Clone(v.findings), func(f doctor.Finding) bool { return slices.Contains(ignore, f.Code) })
			groups[w.Ref].add(pod, run.Container, podFindings{pod.Name, kept, v.largest})
		}
	}
	for _, g := range groups {
		r.Workloads = append(r.Workloads, g.rows()...)
	}
	for _, w := range r.Workloads {
		r.Worth = r.Worth.Plus(w.Worth)
	}

	slices.SortFunc(r.Workloads, worstFirst)
	slices.SortFunc(r.Unanswered, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	return r
}

func whyNotRunning(run kube.Run) string {
	if run.Killed.IsZero() {
		return "it is not running"
	}
	return "it is not running, and was last killed for lack of memory"
}

// group gathers one workload's findings.
type group struct {
	target      fixTarget
	byContainer map[string][]podFindings
}

type podFindings struct {
	pod      string
	findings []doctor.Finding
	largest  *doctor.Process // may be nil
}

func (g *group) add(pod *kube.Pod, container string, found podFindings) {
	if pod.Created.After(g.target.Pod.Created) { // the newest is most like the template
		g.target.Pod = pod
	}
	g.byContainer[container] = append(g.byContainer[container], found)
}

func (g *group) rows() (rows []*Workload) {
	w, changes := g.target.Workload, map[string]doctor.Change{}
	for container, pods := range g.byContainer {
		row := &Workload{Namespace: w.Namespace, Kind: cli.Printable(w.Kind), Name: cli.Printable(w.Name), Container: container, Pods: len(pods)}
		row.Findings, changes[container] = combine(pods)
		row.addFigures(pods)
		rows = append(rows, row)
	}
	fixes := renderFixes(g.target, changes)
	for _, row := range rows {
		row.fix, row.advice = fixes[row.Container], cli.Printable(changes[row.Container].Advice)
		if changes[row.Container].Essentials().Advice != "" {
			row.advice = ""
		}
		for i := range row.Findings {
			row.Findings[i].Fix = row.fix.String()
		}
	}
	return rows
}

func (w *Workload) addFigures(pods []podFindings) {
	for _, f := range w.Findings {
		w.Worth = w.Worth.Plus(f.Worth)
	}
	var most float64
	for _, pod := range pods {
		if p := pod.largest; p != nil && p.Collector != nil && p.Sample != nil && p.Collector.CPUShare*p.Sample.Cores >= most {
			most, w.Collector, w.BudgetGain = p.Collector.CPUShare*p.Sample.Cores, p.Collector, p.BudgetGain
		}
	}
}

// combine keeps the worst finding of each code, and merges the changes of all.
func combine(pods []podFindings) ([]Finding, doctor.Change) {
	type inPod struct {
		doctor.Finding
		pod string
	}
	var all []inPod
	for _, p := range pods {
		for _, f := range p.findings {
			all = append(all, inPod{f, p.pod})
		}
	}
	slices.SortStableFunc(all, func(a, b inPod) int { return cmp.Compare(b.Severity.Rank(), a.Severity.Rank()) })

	findings, podsWith := []Finding{}, map[string]map[string]bool{}
	worth := map[string]doctor.Worth{}
	var changes []doctor.Change
	for _, f := range all {
		code := cli.Printable(f.Code)
		if podsWith[code] == nil {
			podsWith[code] = map[string]bool{}
			findings = append(findings, Finding{
				Code: code, Severity: doctor.Severity(cli.Printable(string(f.Severity))),
				Cause: cli.Printable(f.Cause), Summary: cli.Printable(cmp.Or(f.Summary, f.Message)), Message: cli.Printable(f.Message), Pod: f.pod,
			})
		}
		podsWith[code][f.pod], worth[code] = true, worth[code].Plus(f.Worth)
		changes = append(changes, f.Change)
	}
	for i := range findings {
		findings[i].Pods, findings[i].Worth = len(podsWith[findings[i].Code]), worth[findings[i].Code]
	}
	return findings, doctor.Merge(changes...)
}

// worst returns a zero Finding if there is none.
func (w *Workload) worst() Finding {
	if len(w.Findings) == 0 {
		return Finding{}
	}
	return w.Findings[0]
}

func worstFirst(a, b *Workload) int {
	return cmp.Or(
		doctor.MostWorthFirst(a.worst().Severity, a.Worth, b.worst().Severity, b.Worth),
		cmp.Compare(b.worst().Pods, a.worst().Pods),
		cmp.Compare(len(b.Findings), len(a.Findings)),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Container, b.Container))
}
