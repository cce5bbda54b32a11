package advise

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/history"
)

// Help is the part of the help that the command and the plugin share.
const Help = `Advise reads a week of your Prometheus, and says for each container of each Go
workload what it has, what it should have, why, and what that frees or costs. It
prints a kubectl command for each change, and changes nothing itself.

Most of a Go service's memory is often garbage that waits to be collected. Advise
tells that from the live heap, which the program still uses, and counts the CPU
that a smaller heap costs. It cuts nothing that has been killed or throttled,
whose memory is still rising, or whose history is short or has gaps.

Prometheus must scrape the kubelet, kube-state-metrics, and the Go metrics that
client_golang or OpenTelemetry export by default. Where FITPROCS_HOLDOUT keeps
some pods without the heap budget, advise also compares those with the others.`

const longestHistory = 366 * 24 * time.Hour

var (
	labelName = regexp.MustCompile(`^[a-zA-Z_]\w*$`)
	// A metric's name, with or without matchers.
	metricSelector = regexp.MustCompile(`^[a-zA-Z_:][\w:]*(\{\s*(\w+\s*(=|!=|=~|!~)\s*("([^"\\]|\\.)*"|'[^']*')\s*,?\s*)*\})?$`)
)

// Flags are those that the command and the plugin share.
type Flags struct {
	Query history.Query
	Options

	since, minHistory, until string
	labels                   []string
	tenant                   string
	output, out              string
	json                     bool
}

// Declare adds the flags to fs.
func (f *Flags) Declare(fs *pflag.FlagSet) {
	fs.StringVar(&f.since, "since", "7d", "how much history to read: a `duration` such as 48h or 2w")
	fs.StringVar(&f.until, "until", "", "end the history at this `time`, such as 2026-12-01T00:00:00Z (default now)")
	fs.StringVar(&f.minHistory, "min-history", "24h", "cut nothing that has less history than this `duration`")
	fs.StringArrayVar(&f.labels, "label", nil, "read only series with this label, as `NAME=VALUE`, such as cluster=prod; may be repeated")
	fs.StringVar(&f.Query.ClusterLabel, "cluster-label", "", "the `label` that tells clusters apart, if it is not cluster, cluster_name, k8s_cluster or k8s_cluster_name")
	fs.StringVar(&f.tenant, "tenant", "", "the `tenant` to ask Thanos or Mimir for")
	fs.StringVar(&f.Query.Requests, "requests", "", "compare a holdout's CPU a request, by this counter: a `metric` such as http_requests_total")
	fs.StringVar(&f.Query.Latency, "latency", "", "compare a holdout's p99, by this histogram in seconds: a `metric` such as http_request_duration_seconds")
	fs.StringVarP(&f.output, "output", "o", "text", "the `format`: text, json, csv or html")
	fs.BoolVar(&f.json, "json", false, "short for --output json")
	fs.StringVar(&f.out, "out", "", "also write the page, JSON, CSV and a patch for each workload into this new `directory`")
}

var formats = map[string]func(*Report, io.Writer) error{
	"text": (*Report).WriteText, "json": (*Report).WriteJSON, "csv": (*Report).WriteCSV, "html": (*Report).WriteHTML,
}

// Parse checks the values as they were typed.
func (f *Flags) Parse(now time.Time) error {
	var sinceErr, minErr error
	f.Query.Since, sinceErr = parseDuration("--since", f.since, time.Minute)
	f.MinHistory, minErr = parseDuration("--min-history", f.minHistory, 0)
	if err := errors.Join(sinceErr, minErr, f.parseEnd(now), f.parseSeries(), f.parseOutput()); err != nil {
		return cli.WithStatus(cli.ExitUsage, err)
	}
	return nil
}

// parseDuration takes Prometheus' form, which has days and weeks, and Go's, which has fractions.
func parseDuration(flag, text string, least time.Duration) (time.Duration, error) {
	bare := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	d, err := time.ParseDuration(bare)
	if err != nil {
		var inDays model.Duration
		inDays, err = model.ParseDuration(bare)
		d = time.Duration(inDays)
	}
	if err != nil || d < least || d > longestHistory {
		return 0, fmt.Errorf("%s %q is not a duration from %v to a year, such as 48h or 7d", flag, text, model.Duration(least))
	}
	return d, nil
}

func (f *Flags) parseEnd(now time.Time) error {
	if f.Query.End = now.Truncate(time.Second); f.until == "" {
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if end, err := time.Parse(layout, strings.TrimSpace(f.until)); err == nil && !end.After(now) {
			f.Query.End = end.Truncate(time.Second)
			return nil
		}
	}
	return fmt.Errorf("--until %q is not a time in the past, such as 2026-12-01T00:00:00Z or 2026-12-01", f.until)
}

func (f *Flags) parseSeries() error {
	f.Query.Labels = map[string]string{}
	for _, text := range f.labels {
		name, value, _ := strings.Cut(text, "=")
		name, value = strings.TrimSpace(name), strings.Trim(value, ` "'`)
		if _, isRepeated := f.Query.Labels[name]; !labelName.MatchString(name) || value == "" || isRepeated {
			return fmt.Errorf("--label %q is not NAME=VALUE, such as cluster=prod, with each name once", text)
		}
		f.Query.Labels[name] = value
	}
	if label := f.Query.ClusterLabel; label != "" && !labelName.MatchString(label) {
		return fmt.Errorf("--cluster-label %q is not the name of a label", label)
	}
	for flag, metric := range map[string]*string{"--requests": &f.Query.Requests, "--latency": &f.Query.Latency} {
		if *metric = strings.TrimSpace(*metric); *metric != "" && !metricSelector.MatchString(*metric) {
			return fmt.Errorf(`%s %q is not a metric's name, with or without matchers such as {code="200"}`, flag, *metric)
		}
	}
	return nil
}

func (f *Flags) parseOutput() error {
	f.output = strings.ToLower(strings.TrimSpace(f.output))
	switch {
	case formats[f.output] == nil:
		return fmt.Errorf("--output %q is not a format; use text, json, csv or html", f.output)
	case f.json && f.output != "text" && f.output != "json":
		return fmt.Errorf("--json and --output %s ask for different formats; give one, and --out for all", f.output)
	case f.json:
		f.output = "json"
	}
	if f.out == "" {
		return nil
	}
	return checkUnused(f.out)
}

// Advise reads the history from a server, and returns the advice.
func (f *Flags) Advise(ctx context.Context, server history.Server, stderr io.Writer) (*Report, error) {
	if server.Header == nil {
		server.Header = http.Header{}
	}
	if tenant := strings.TrimSpace(f.tenant); tenant != "" {
		server.Header.Set("X-Scope-OrgID", tenant) // Mimir and Cortex
		server.Header.Set("Thanos-Tenant", tenant)
	}
	h, err := history.Read(ctx, server, f.Query, stderr)
	if err != nil {
		return nil, err
	}
	return Advise(h, f.Options), nil
}

// Print prints the report, and saves it if --out asks for that.
func (f *Flags) Print(r *Report, stdout, stderr io.Writer) error {
	for _, warning := range r.Warnings {
		cli.Warnf(stderr, "%s", warning)
	}
	if f.output == "csv" { // the other formats have room for these
		for _, m := range r.Missing {
			cli.Warnf(stderr, "Prometheus does not have %s; it would add %s", m.Source, m.WouldAdd)
		}
	}
	err := formats[f.output](r, stdout)
	if f.out == "" {
		return err
	}
	if saveErr := r.save(f.out); saveErr != nil {
		return errors.Join(err, saveErr)
	}
	fmt.Fprintf(stderr, "Wrote %s, with the patches, JSON and CSV beside it.\n", cli.Printable(filepath.Join(f.out, PageName)))
	return err
}
