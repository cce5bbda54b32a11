package flags

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/load"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
)

const (
	maxConnections = 20_000
	minRate        = 0.001
	maxRate        = 10_000_000
)

func (p *Parser) isBatch() bool {
	return len(p.urls) == 0 && p.requestsFile == "" && p.Spec.LoadCommand == "" && !p.Spec.Builtin().HTTP
}

func (p *Parser) noRequestError() error {
	example := "http://127.0.0.1:8080/"
	if p.place == InCluster {
		example = "http://:8080/"
	}
	return errors.New("there is no request to send; add one such as --url " + example)
}

func (p *Parser) readLoads() error {
	switch {
	case p.isBatch() && p.place == InCluster:
		return p.noRequestError()
	case p.isBatch():
		return p.readBatch()
	}
	if err := errors.Join(p.readDriver(), oneOf("arrivals", p.arrivals, load.Even, load.Poisson)); err != nil {
		return err
	}
	rates, err := parseRates(p.rates)
	shape := p.firstGiven("arrivals", "burst", "alternate")
	switch {
	case err != nil:
		return err
	case p.Spec.Workload != "" && !p.Spec.Builtin().HTTP:
		return fmt.Errorf("the %s workload is a batch program, and takes no --url or --load-cmd", p.Spec.Workload)
	case p.firstGiven("metric", "better") != "":
		return errors.New("--metric and --better are for batch programs, and this sweep loads a server; choose a figure with --goal")
	case p.firstGiven("connections") != "" && (p.connections < 1 || p.connections > maxConnections):
		return fmt.Errorf("--connections %d is outside 1 to %d", p.connections, maxConnections)
	case p.burst < 1 || p.burst > maxConnections:
		return fmt.Errorf("--burst %d is outside 1 to %d", p.burst, maxConnections)
	case len(rates) == 0 && shape != "":
		return fmt.Errorf("%s applies only to a load at a fixed rate; add --rate", shape)
	}
	p.Spec.Loads = p.serverLoads(rates)
	return nil
}

func (p *Parser) serverLoads(rates []float64) []results.LoadSpec {
	var loads []results.LoadSpec
	for _, rate := range rates {
		spec := sweep.FixedRate(rate, p.arrivals, p.burst)
		if p.Spec.Driver != load.DriverBuiltin {
			spec.Arrivals = ""
		}
		if p.connections > spec.Connections || p.connections > 0 && p.Spec.Alternate == 0 { // with --alternate --connections is for the full load
			spec.Connections = p.connections
		}
		loads = append(loads, spec)
	}
	if len(rates) == 0 || p.Spec.Alternate > 0 {
		loads = append(loads, sweep.FullLoad(p.connections))
	}
	return loads
}

// parseRates reads lists such as "200, 400/s, 1.5k".
func parseRates(lists []string) ([]float64, error) {
	var rates []float64
	for _, list := range lists {
		for item := range strings.SplitSeq(list, ",") {
			text, thousands := strings.CutSuffix(strings.TrimSuffix(keyword(item), "/s"), "k")
			if thousands {
				text += "e3"
			}
			rate, err := strconv.ParseFloat(text, 64)
			// A leading zero means that a number such as 1,050 was split at its comma.
			if err != nil || !(rate >= minRate && rate <= maxRate) || rate >= 1 && text[0] == '0' && text[1] != '.' {
				return nil, fmt.Errorf("--rate %.40q is not a list of rates from 0.001 to 10000k a second; write it as 200,400,1.5k, with no separator of thousands", list)
			}
			rates = append(rates, rate)
		}
	}
	return rates, nil
}

func (p *Parser) readDriver() error {
	if p.Spec.LoadCommand != "" {
		p.Spec.Driver = load.DriverCommand
		if flag := p.firstGiven("driver", "arrivals", "burst", "alternate", "method", "body", "body-file", "content-type", "requests", "http2"); flag != "" {
			return fmt.Errorf("%s has no effect on --load-cmd; put the setting in the command", flag)
		}
		if len(p.urls) == 0 && p.readyURL == "" && !p.Spec.Builtin().HTTP {
			return errors.New("--load-cmd must know when the server is ready; add --url, or --ready-url such as tcp://127.0.0.1:50051")
		}
		return nil
	}
	if err := oneOf("driver", p.Spec.Driver, load.DriverBuiltin, load.DriverWrk, load.DriverHey); err != nil || p.Spec.Driver == load.DriverBuiltin {
		return err
	}
	if len(p.rates) > 0 {
		return fmt.Errorf("%s cannot time requests from when they were due, so it takes no --rate; leave out --driver", p.Spec.Driver)
	}
	if p.Spec.HTTP2 {
		return fmt.Errorf("only the built-in load generator takes --http2; leave out --driver %s", p.Spec.Driver)
	}
	if _, err := exec.LookPath(p.Spec.Driver); err != nil {
		return fmt.Errorf("%s is not on the PATH; install it (Debian: apt install %[1]s), or leave out --driver", p.Spec.Driver)
	}
	return nil
}

func (p *Parser) readBatch() (err error) {
	serverFlags := []string{"connections", "rate", "arrivals", "burst", "alternate", "warmup", "driver", "method", "header", "header-env", "body", "body-file", "content-type", "weights", "insecure", "http2", "ready-url", "ready-timeout"}
	if flag := p.firstGiven(serverFlags...); flag != "" {
		return fmt.Errorf("%s is for a server, and without --url the program is timed until it exits; add --url, or leave out %[1]s", flag)
	}
	metric := p.Spec.Builtin().Metric
	switch {
	case p.metric != "":
		metric = &results.Metric{Name: "metric", Pattern: p.metric, HigherIsBetter: p.better == "higher" || p.better == "" && p.Spec.Goal == results.GoalThroughput}
		err = oneOf("better", cmp.Or(p.better, "lower"), "higher", "lower")
	case p.better != "":
		err = errors.New("--better says how to read a --metric; add one")
	}
	p.Spec.Loads = []results.LoadSpec{{Name: "batch", Kind: results.Batch, Metric: metric}}
	if metric == nil || err != nil {
		return err
	}
	pattern, err := regexp.Compile(metric.Pattern)
	if err != nil {
		return fmt.Errorf("--metric: %w; write a regular expression such as 'ops/s: ([0-9.]+)'", err)
	}
	if pattern.NumSubexp() == 0 {
		return errors.New("--metric has no group; put the number in parentheses, as in 'ops/s: ([0-9.]+)'")
	}
	metric.Name = cmp.Or(pattern.SubexpNames()[1], metric.Name)
	if p.metric != "" && p.firstGiven("better", "goal") == "" {
		p.warnings = append(p.warnings, "a lower --metric counts as better; if it is a rate, add --better higher")
	}
	return nil
}
