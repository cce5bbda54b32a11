//go:build linux

// Package widehost measures adaptive mode under a CPU limit of 2 on 8 emulated CPUs.
//
// The CPUs are slow, but the kernel's throttling and Go's scheduler are real. To make up
// for the slowness, periods are ten times as long as usual, and each request uses a
// fixed CPU time rather than doing a fixed amount of work.
package widehost

import (
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/e2e/internal/guest"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

var (
	rounds   = flag.Int("rounds", 3, "runs of each candidate")
	duration = flag.Duration("duration", 12*time.Second, "measured time of a run")
	warmUp   = flag.Duration("warmup", 4*time.Second, "unmeasured load before it; a period lasts a second")
	arrivals = flag.String("arrivals", "poisson", "spacing of the bursts: poisson or even")
)

func TestMain(m *testing.M) { testenv.Main(m) }

const module = "github.com/fitprocs/fitprocs"

var candidates = []string{"2", "8", "adaptive"}

// The period and the slice are ten times the kernel's defaults.
const script = `set -e
ip link set lo up
echo 50000 > /proc/sys/kernel/sched_cfs_bandwidth_slice_us
fitprocs sweep --runner cgroup --cpus 2 --period 1s --pin=false \
	--procs 2,8,adaptive:FITPROCS_MODE=adaptive,FITPROCS_MAX=8 --url http://127.0.0.1:8080/ --timeout 30s \
	--rounds %d --duration %v --warmup %v %s --out /tmp/sweep -- spinner -cost 40ms -narrow /tmp/narrow
echo %[5]s
cat /tmp/sweep/results.json
echo %[5]s
sort -n /tmp/narrow | uniq -c
`

const resultsMark = "RESULTS:"

// BenchmarkEmulated compares adaptive mode with the better fixed value for each load.
func BenchmarkEmulated(b *testing.B) {
	guest.Require(b)
	programs := []string{
		testenv.Build(b, module+"/cmd/fitprocs", "GOARCH=amd64"),
		testenv.Build(b, module+"/e2e/widehost/spinner", "GOARCH=amd64"),
	}
	for _, load := range []struct{ name, flags, against string }{
		{"bursts", "--rate 8 --burst 8 --arrivals " + *arrivals, "8"},
		{"full-load", "--connections 16", "2"},
	} {
		b.Run(load.name, func(b *testing.B) {
			for b.Loop() {
				report(b, load.name, sweep(b, programs, load.flags), load.against)
			}
		})
	}
}

// run holds the fields that are needed from one run in results.json.
type run struct {
	Candidate  string  `json:"candidate"`
	RPS        float64 `json:"rps"`
	P99Ms      float64 `json:"p99_ms"`
	Errors     int     `json:"errors"`
	FirstError string  `json:"first_error"`
}

// sweep runs the candidates in shuffled rounds, in a guest of their own.
func sweep(b *testing.B, programs []string, loadFlags string) []run {
	planned := time.Duration(*rounds*len(candidates)) * (*warmUp + *duration)
	result := guest.Run(b, guest.Spec{
		Programs: programs, Timeout: 2*planned + 3*time.Minute,
		Script: fmt.Sprintf(script, *rounds, *duration, *warmUp, loadFlags, resultsMark),
	})
	_, saved, found := strings.Cut(result.Output, resultsMark)
	if result.Status != 0 || !found {
		b.Fatalf("the sweep failed with status %d:\n%s", result.Status, result.Output)
	}
	saved, narrow, _ := strings.Cut(saved, resultsMark)
	fmt.Printf("\nRequests that found adaptive mode below its highest GOMAXPROCS, warm-ups included, and the value that they found:%s", narrow)
	var results struct{ Runs []run }
	if err := json.Unmarshal([]byte(saved), &results); err != nil {
		b.Fatalf("%v in\n%s", err, saved)
	}
	for _, r := range results.Runs {
		if r.Errors > 0 {
			b.Errorf("%d requests to candidate %s failed, the first with %q", r.Errors, r.Candidate, r.FirstError)
		}
	}
	return results.Runs
}
