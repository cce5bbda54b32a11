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

func (s *parser) isBatch() bool {
	return len(s.urls) == 0 && s.requestsFile == "" && s.loadCmd == "" && !s.Spec.Workload.HTTP
}

func (s *parser) readLoads() error {
	switch {
	case s.isBatch() && s.Cluster:
		return errors.New("there is no request to send; add one such as --url http://:8080/")
	case s.isBatch() && s.Size:
		return errors.New("there is no request to send; add one such as --url http://127.0.0.1:8080/")
	case s.isBatch():
		return s.readBatch()
	}
	if err := errors.Join(s.readDriver(), oneOf("arrivals", s.arrivals, load.Even, load.Poisson)); err != nil {
		return err
	}
	rates, err := parseRates(s.rates)
	shape := s.firstGiven("arrivals", "burst", "alternate")
	switch {
	case err != nil:
		return err
	case s.Size && len(rates) != 1:
		return errors.New("size needs one --rate: the requests a second that one replica must handle")
	case s.Spec.Workload.Name != "" && !s.Spec.Workload.HTTP:
		return fmt.Errorf("the %s workload is a batch program, and takes no --url or --load-cmd", s.Spec.Workload.Name)
	case s.firstGiven("metric", "better") != "":
		return errors.New("--metric and --better are for batch programs, and this sweep loads a server; choose a figure with --goal")
	case s.firstGiven("connections") != "" && (s.connections < 1 || s.connections > maxConnections):
		return fmt.Errorf("--connections %d is outside 1 to %d", s.connections, maxConnections)
	case s.burst < 1 || s.burst > maxConnections:
		return fmt.Errorf("--burst %d is outside 1 to %d", s.burst, maxConnections)
	case len(rates) == 0 && shape != "":
		return fmt.Errorf("%s applies only to a load at a fixed rate; add --rate", shape)
	}
	s.Spec.Loads, s.Spec.Driver, s.Spec.LoadCommand = s.serverLoads(rates), s.driver, s.loadCmd
	return nil
}

func (s *parser) serverLoads(rates []float64) []results.LoadSpec {
	var loads []results.LoadSpec
	for _, rate := range rates {
		spec := sweep.FixedRate(rate, s.arrivals, s.burst)
		if s.driver != load.DriverBuiltin {
			spec.Arrivals = ""
		}
		if s.connections > spec.Connections || s.connections > 0 && s.alternate == 0 { // with --alternate --connections is for the full load
			spec.Connections = s.connections
		}
		loads = append(loads, spec)
	}
	if len(rates) == 0 || s.alternate > 0 {
		loads = append(loads, sweep.FullLoad(s.connections))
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

func (s *parser) readDriver() error {
	if s.loadCmd != "" {
		s.driver = load.DriverCommand
		if flag := s.firstGiven("driver", "arrivals", "burst", "alternate", "method", "body", "body-file", "content-type", "requests"); flag != "" {
			return fmt.Errorf("%s has no effect on --load-cmd; put the setting in the command", flag)
		}
		if len(s.urls) == 0 && s.readyURL == "" && !s.Spec.Workload.HTTP {
			return errors.New("--load-cmd must know when the server is ready; add --url, or --ready-url such as tcp://127.0.0.1:50051")
		}
		return nil
	}
	if err := oneOf("driver", s.driver, load.DriverBuiltin, load.DriverWrk, load.DriverHey); err != nil || s.driver == load.DriverBuiltin {
		return err
	}
	if len(s.rates) > 0 {
		return fmt.Errorf("%s cannot time requests from when they were due, so it takes no --rate; leave out --driver", s.driver)
	}
	if _, err := exec.LookPath(s.driver); err != nil {
		return fmt.Errorf("%s is not on the PATH; install it (Debian: apt install %[1]s), or leave out --driver", s.driver)
	}
	return nil
}

func (s *parser) readBatch() (err error) {
	serverFlags := []string{"connections", "rate", "arrivals", "burst", "alternate", "warmup", "driver", "method", "header", "header-env", "body", "body-file", "content-type", "weights", "insecure", "ready-url", "ready-timeout"}
	if flag := s.firstGiven(serverFlags...); flag != "" {
		return fmt.Errorf("%s is for a server, and without --url the program is timed until it exits; add --url, or leave out %[1]s", flag)
	}
	metric := s.Spec.Workload.Metric
	switch {
	case s.metric != "":
		metric = &results.Metric{Name: "metric", Pattern: s.metric, HigherIsBetter: s.better == "higher" || s.better == "" && keyword(s.goal) == string(results.GoalThroughput)}
		err = oneOf("better", cmp.Or(s.better, "lower"), "higher", "lower")
	case s.better != "":
		err = errors.New("--better says how to read a --metric; add one")
	}
	s.Spec.Loads = []results.LoadSpec{{Name: "batch", Kind: results.Batch, Metric: metric}}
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
	if s.metric != "" && s.firstGiven("better", "goal") == "" {
		s.warnings = append(s.warnings, "a lower --metric counts as better; if it is a rate, add --better higher")
	}
	return nil
}
