//go:build linux

package widehost

import (
	"fmt"
	"slices"
	"testing"
)

// report prints each candidate's medians. The benchmark's metrics are the ratios of
// adaptive mode to the candidate named by against.
func report(b *testing.B, load string, runs []run, against string) {
	p99, rps := map[string][]float64{}, map[string][]float64{}
	for _, r := range runs {
		p99[r.Candidate], rps[r.Candidate] = append(p99[r.Candidate], r.P99Ms), append(rps[r.Candidate], r.RPS)
	}
	// Not through b.Log, which cuts a benchmark's output short.
	fmt.Printf("\n| Emulated, %s | Requests/s | p99 ms | p99 ms by round |\n|---|---|---|---|\n", load)
	for _, name := range candidates {
		fmt.Printf("| %s | %.1f | %.0f | %.0f |\n", name, median(rps[name]), median(p99[name]), p99[name])
	}
	fmt.Println()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(p99["adaptive"])/median(p99[against]), "p99/GOMAXPROCS="+against)
	b.ReportMetric(median(rps["adaptive"])/median(rps[against]), "throughput/GOMAXPROCS="+against)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
