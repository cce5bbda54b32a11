// Package report presents a sweep: as a terminal summary, as files, and as the
// exit status of --check.
package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// PageName is the name of the HTML page within a sweep's directory.
const PageName = "report.html"

const chartDir = "charts"

// Save brings r's recommendations and warnings up to date and saves
// results.json alone. It is quick enough to call after every run.
func Save(dir string, r *results.Results) error {
	sweep := analysis.Analyze(r)
	r.Recommendations, r.Sizing, r.Warnings = sweep.Recommendations(), sweep.Sizing(), sweep.Warnings
	return results.Save(dir, r)
}

// Write saves r and writes every report into dir, which must exist.
func Write(dir string, r *results.Results) error {
	if err := Save(dir, r); err != nil {
		return err
	}
	return Rebuild(dir, r)
}

// Rebuild writes every report into dir, and leaves results.json alone. It writes
// nothing if that would replace a file of someone else's.
func Rebuild(dir string, r *results.Results) error {
	if err := CheckOverwrite(dir); err != nil {
		return fmt.Errorf("%w; move that file, or copy %s to a directory of its own", err, results.FileName)
	}
	files, err := render(r)
	if err != nil {
		return fmt.Errorf("cannot build the reports: %w; %s is intact", err, results.FileName)
	}
	if err := os.MkdirAll(filepath.Join(dir, chartDir), 0o777); err != nil {
		return fmt.Errorf("cannot write the reports: %w; check the directory and its free space, then run 'fitprocs report'", err)
	}
	for _, f := range files {
		if err := results.WriteFile(filepath.Join(dir, f.name), f.data); err != nil {
			return err
		}
	}
	return nil
}

type file struct {
	name string
	data []byte
}

func render(r *results.Results) ([]file, error) {
	doc := newDocument(r)
	doc.drawCharts()
	table, errCSV := runsCSV(r)
	bench, errBench := benchText(r)
	page, errPage := doc.html()
	files := []file{{"runs.csv", table}, {"bench.txt", bench}, {"RESULTS.md", doc.markdown()}, {PageName, page}}
	for _, s := range doc.Sections {
		for _, c := range s.Charts {
			files = append(files, file{c.Path, c.SVG})
		}
	}
	return files, errors.Join(errCSV, errBench, errPage)
}

// Check returns an error with the exit status of a failed --check if the named
// candidate is clearly beaten under any load. It returns an ordinary error if the
// sweep could not judge the candidate however many rounds it had. A sweep that is
// only too short passes.
func Check(r *results.Results, candidate string) error {
	if r.Plan.Objective != nil {
		return cli.Usagef("--check names a candidate of a sweep, and these are the results of fitprocs size; leave it out, and read \"sizing\" in %s", results.FileName)
	}
	if r.Plan.Adopt {
		return cli.Usagef("--check does not apply to a sweep with --adopt; leave it out, and read \"recommendations\" in %s", results.FileName)
	}
	var names []string
	for _, c := range r.Plan.Candidates {
		names = append(names, c.Name)
	}
	if !slices.Contains(names, candidate) {
		return cli.Usagef("--check %q names no candidate of this sweep; choose one of %s", candidate, cli.Printable(strings.Join(names, ", ")))
	}
	var beaten, broken []error
	for _, l := range analysis.Analyze(r).Loads {
		c := l.Candidates[slices.IndexFunc(l.Candidates, func(c *analysis.Candidate) bool { return c.Name == candidate })]
		_, measured := c.Median(l.Goal)
		load := results.LoadLabel(l.Name)
		cannotCheck := func(why string) {
			broken = append(broken, errors.New(cli.Printable(fmt.Sprintf("cannot check (%s): %s", load, why))))
		}
		switch {
		case c.Verdict == analysis.Beaten:
			beaten = append(beaten, errors.New(cli.Printable(fmt.Sprintf("check failed (%s): %s %s. %s instead.", load, c.Label(), c.Why, l.Headline))))
		case l.AllFailed || len(l.Candidates) == 1:
			cannotCheck(strings.Join(l.Reasons, " "))
		case !measured:
			cannotCheck(fmt.Sprintf("no run of %s measured %s", c.Label(), l.Goal.Name))
		case !l.HasCompetitor(c):
			cannotCheck("no other candidate has a figure for " + l.Goal.Name)
		}
	}
	if len(beaten) > 0 {
		return cli.WithStatus(cli.ExitCheck, errors.Join(beaten...))
	}
	return errors.Join(broken...)
}
