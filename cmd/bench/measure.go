package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/host"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/testbed"
)

const (
	// A server gets warmUp before its first load is measured, and settle before each other.
	warmUp, settle = 2 * time.Second, 300 * time.Millisecond
	// With fewer rounds, an interval can be narrow by chance.
	minRounds = 4
)

// A bench is what the runs of a plan share.
type bench struct {
	*plan
	docker  testbed.Testbed
	backend *httptest.Server
}

// measure takes each round through every suite before the next, so that all are equally
// far along wherever it stops.
func (p *plan) measure(ctx context.Context) (err error) {
	if err := p.build(ctx); err != nil {
		return err
	}
	for _, s := range p.suites {
		if err := p.prepare(s); err != nil {
			return err
		}
	}
	b := &bench{plan: p}
	spec := sweep.Spec{Plan: results.Plan{Runner: host.Docker}}
	for _, binary := range p.binaries() {
		spec.Candidates = append(spec.Candidates, results.Candidate{Build: results.Build{Program: binary}})
	}
	if b.docker, err = host.Open(ctx, spec, os.Stderr); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.docker.Close()) }()
	b.backend = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, pod) }))
	defer b.backend.Close()

	fmt.Fprintf(os.Stderr, "Each round is saved in %s. Interrupt this at any time to see the tables so far.\n", p.out)
	for number := 1; number <= p.rounds; number++ {
		for _, s := range p.suites {
			if err := b.completeRound(ctx, s, number); err != nil {
				return err
			}
		}
	}
	return nil
}

// completeRound measures what is missing of a suite's round, unless its figures are
// already precise enough.
func (b *bench) completeRound(ctx context.Context, s suite, number int) error {
	saved, err := b.load(s)
	if err != nil {
		return err
	}
	spread := widestSpread(s.rows(saved))
	if len(saved[s.scenarios[len(s.scenarios)-1].String()]) >= minRounds && spread <= b.within/100 {
		return nil
	}
	for _, c := range s.scenarios {
		if len(saved[c.String()]) >= number {
			continue
		}
		fmt.Fprintf(os.Stderr, "%s, round %d: %s\n", s, number, c)
		r, err := b.measureRound(ctx, c, s.candidates, uint64(number))
		if err != nil {
			return fmt.Errorf("%s: %w", c, err)
		}
		saved[c.String()] = append(saved[c.String()], r)
		if err := b.save(s, saved); err != nil {
			return err
		}
	}
	return nil
}

// measureRound runs each candidate once, in a random order, with the same arrivals.
//
// A machine's speed can drift by more than the headroom at 75% load, so each round measures
// the capacity again.
func (b *bench) measureRound(ctx context.Context, c scenario, candidates []candidate, seed uint64) (round, error) {
	var capacity float64
	if slices.ContainsFunc(c.loads, func(l load) bool { return l.share > 0 }) {
		reference, err := b.measureRun(ctx, scenario{c.server, 1, []load{fullLoad}}, automaxprocs, 0, seed)
		if err != nil {
			return nil, fmt.Errorf("measuring the capacity: %w", err)
		}
		capacity = reference[fullLoad.name].Throughput
	}
	r := round{}
	for _, i := range rand.Perm(len(candidates)) {
		measured, err := b.measureRun(ctx, c, candidates[i], capacity, seed)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", candidates[i], err)
		}
		r[candidates[i].name] = measured
	}
	return r, nil
}

func (b *bench) measureRun(ctx context.Context, c scenario, who candidate, capacity float64, seed uint64) (r run, err error) {
	server, err := b.start(ctx, c.server, c.cpuLimit, who)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	r = run{}
	for i, l := range c.loads {
		lead := settle
		if i == 0 {
			lead = c.server.slowed(warmUp)
		} else if l.isSudden {
			lead = 0
		}
		if r[l.name], err = server.measure(ctx, l.spec(capacity), seed, lead, c.server.slowed(b.duration)); err != nil {
			return nil, fmt.Errorf("%s: %w", l.title, err)
		}
	}
	return r, nil
}
