package bench

import (
	"fmt"
	"math"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/analysis"
)

// Median returns the median of values, which must not be empty.
func Median(values []float64) float64 { return analysis.Median(values).Value }

// Ratio is [analysis.Ratio], with NaN and no interval where there is none.
func Ratio(a, b []float64) analysis.Estimate {
	if e, ok := analysis.Ratio(a, b); ok {
		return e
	}
	return analysis.Estimate{Value: math.NaN(), Low: math.Inf(-1), High: math.Inf(1)}
}

// FormatRatio writes a ratio, with its interval if it has one.
func FormatRatio(e analysis.Estimate) string {
	if !e.Bounded() {
		return fmt.Sprintf("%.2f", e.Value)
	}
	return fmt.Sprintf("%.2f (%.2f–%.2f)", e.Value, e.Low, e.High)
}
