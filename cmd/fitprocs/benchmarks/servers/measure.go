package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/benchmarks/internal/bench"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/analysis"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/runner"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/sweep"
)

const (
	calibrationRuns = 3
	calibrationTime = 2 * time.Second
	// startAndStop is about what a run takes beyond its load.
	startAndStop = 200 * time.Millisecond
	// requestTimeout is long, so that an overload shows as latency and not as errors.
	requestTimeout = 30 * time.Second
)

// measure takes each round through every scenario before the next, so that the
// rows are equally far along wherever it stops.
func (p *plan) measure(ctx context.Context) error {
	clearSettings()
	candidates, err := parseCandidates(p.candidates)
	if err != nil {
		return err
	}
	if p.fresh {
		if err := os.RemoveAll(p.runsDir()); err != nil {
			return err
		}
	}
	if err := p.build(ctx); err != nil {
		return err
	}
	for _, s := range p.servers {
		if err := p.checkSameSettings(s); err != nil {
			return err
		}
	}
	fmt.Fprintf(os.Stderr, "Measuring will take about %v. Every run is saved in %s.\n", p.timeLeft(), p.out)
	for _, s := range p.servers {
		if err := p.calibrate(ctx, s); err != nil {
			return fmt.Errorf("calibrating %s: %w", s, err)
		}
	}
	for round := 1; round <= p.rounds; round++ {
		for _, c := range p.scenarios {
			if p.startsLeft(c, round) == 0 {
				continue
			}
			fmt.Fprintf(os.Stderr, "== %s, round %d of %d; %v left in all\n", c, round, p.rounds, p.timeLeft())
			capacity, err := p.capacity(c.server)
			if err != nil {
				return err
			}
			spec := sweep.Spec{Candidates: candidates, Loads: c.load.specs(capacity * c.cpuLimit), Rounds: round, Duration: p.duration}
			if c.load.alternates {
				spec.Alternate = min(p.turn, p.duration)
			}
			if err := p.sweep(ctx, p.scenarioDir(c), c, spec); err != nil {
				return fmt.Errorf("%s: %w", c, err)
			}
		}
	}
	return nil
}

func (p *plan) startsLeft(c scenario, rounds int) int {
	return max(0, rounds*len(p.candidates)-savedRuns(p.scenarioDir(c))/c.load.phases())
}

func (p *plan) timeLeft() time.Duration {
	var total time.Duration
	add := func(starts int, measured time.Duration) {
		total += time.Duration(starts) * (startAndStop + p.warmUp + measured)
	}
	for _, s := range p.servers {
		add(calibrationRuns-savedRuns(p.calibrationDir(s)), calibrationTime)
	}
	for _, c := range p.scenarios {
		add(p.startsLeft(c, p.rounds), time.Duration(c.load.phases())*p.duration)
	}
	return total.Round(time.Second)
}

// calibrate measures a server's capacity, once for each directory.
func (p *plan) calibrate(ctx context.Context, s server) error {
	dir := p.calibrationDir(s)
	if savedRuns(dir) >= calibrationRuns {
		return nil
	}
	fmt.Fprintf(os.Stderr, "== %s, calibration\n", s)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	singleProc := []results.Candidate{{Name: "1", GOMAXPROCS: 1}}
	return p.sweep(ctx, dir, scenario{s, 1, fullLoad}, sweep.Spec{Candidates: singleProc, Loads: fullLoad.specs(0), Rounds: calibrationRuns, Duration: calibrationTime})
}

// capacity returns the requests a second that calibrate measured.
func (p *plan) capacity(s server) (float64, error) {
	saved, err := results.Load(p.calibrationDir(s))
	if err != nil {
		return 0, err
	}
	singleProc := analysis.Analyze(saved).Loads[0].Candidates[0]
	rate, ok := singleProc.Median(analysis.Throughput)
	if !ok || singleProc.Errors > 0 {
		return 0, fmt.Errorf("the calibration in %s is unfinished or has failed requests; remove it", p.calibrationDir(s))
	}
	return rate.Value, nil
}

func (p *plan) sweep(ctx context.Context, dir string, c scenario, spec sweep.Spec) error {
	scratch := filepath.Join(p.out, "scratch")
	if err := os.MkdirAll(scratch, 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	spec.CPUs, spec.Warmup, spec.Timeout = c.cpuLimit, p.warmUp, requestTimeout
	spec.Requests = bench.Request(addr, c.server.path, c.server.header, c.server.body)
	spec.Args = []string{p.binary(c.server), "-addr", addr, "-scratch", scratch, "-quota", fmt.Sprint(c.cpuLimit), "-memory", strconv.Itoa(memoryMiB << 20)}
	_, err := bench.Sweep(ctx, dir, runner.Cgroup, spec)
	return err
}
