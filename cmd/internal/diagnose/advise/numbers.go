package advise

import (
	"fmt"
	"math"
	"slices"

	"github.com/fitprocs/fitprocs/internal/quantity"
)

// A history has NaN for what is unknown. Every comparison with NaN is false, so each
// condition in this package is written to be the one that needs the figure.

const mebibyte = 1 << 20

var unknown = math.NaN()

func isKnown(v float64) bool { return !math.IsNaN(v) }

// or returns v, or else the fallback.
func or(v, fallback float64) float64 {
	if isKnown(v) {
		return v
	}
	return fallback
}

// largest is like max, but skips what is unknown.
func largest(values ...float64) float64 {
	top := unknown
	for _, v := range values {
		if isKnown(v) && !(top > v) {
			top = v
		}
	}
	return top
}

func known(values []float64) []float64 { return slices.DeleteFunc(slices.Clone(values), math.IsNaN) }

// quantile returns the lowest known value that at least that share of them do not exceed.
func quantile(values []float64, share float64) float64 {
	sorted := known(values)
	if len(sorted) == 0 {
		return unknown
	}
	slices.Sort(sorted)
	return sorted[max(0, int(math.Ceil(share*float64(len(sorted))))-1)]
}

func median(values []float64) float64 { return quantile(values, 0.5) }

func mean(values []float64) float64 {
	var sum, n float64
	for _, v := range known(values) {
		sum, n = sum+v, n+1
	}
	return sum / n
}

func toMilli(cpus float64) float64 { return math.Round(1000*cpus)/1000 + 0 } // adding zero turns -0 into 0

// roundUpCPU returns an amount that people would write.
func roundUpCPU(cpus float64) float64 {
	step := 0.01
	if cpus > 2 {
		step = 0.25
	} else if cpus > 0.2 {
		step = 0.05
	}
	return toMilli(step * max(1, math.Ceil(cpus/step-1e-9)))
}

func roundUpMemory(bytes float64) float64 { return float64(quantity.RoundUpMemory(bytes)) }

// cpuQuantity and memoryQuantity are exact, and as Kubernetes writes them.
func cpuQuantity(cpus float64) string {
	if cpus == math.Trunc(cpus) {
		return fmt.Sprint(cpus)
	}
	return fmt.Sprintf("%.0fm", 1000*cpus)
}

func memoryQuantity(bytes int64) string {
	for _, unit := range []struct {
		suffix string
		bytes  int64
	}{{"Gi", 1 << 30}, {"Mi", 1 << 20}, {"G", 1e9}, {"M", 1e6}} {
		if bytes%unit.bytes == 0 {
			return fmt.Sprint(bytes/unit.bytes, unit.suffix)
		}
	}
	return fmt.Sprint(bytes)
}

func size(bytes float64) string { return quantity.FormatBytes(int64(bytes)) }

func cpuText(cpus float64) string { return quantity.FormatCPU(toMilli(cpus)) }

// ifKnown returns a figure for JSON.
func ifKnown[T int64 | float64](v float64) *T {
	if !isKnown(v) {
		return nil
	}
	return new(T(toMilli(v)))
}
