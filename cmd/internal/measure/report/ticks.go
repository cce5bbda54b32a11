package report

import (
	"math"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/analysis"
)

// A tick is a labelled place on an axis. The y axis ends on ticks that enclose
// the data, so both functions below return at least two.
type tick struct {
	value float64
	label string
}

// minAxisValue is the least span of a linear axis, and the least value on a log one.
const minAxisValue = 1e-4

func tickAt(v float64) tick { return tick{v, analysis.Number(v)} }

// linearTicks always takes in zero, so that a small gap looks small.
func linearTicks(low, high float64) []tick {
	low, high = min(low, 0), max(high, 0)
	if high-low < minAxisValue {
		high = 1
	}
	step := oneTwoFive(rankAbove((high - low) / 6))
	var ticks []tick
	for i := math.Floor(low / step); i <= math.Ceil(high/step); i++ {
		ticks = append(ticks, tickAt(i*step+0)) // adding zero turns -0 into 0
	}
	return ticks
}

// logTicks counts 1, 2, 5, 10, or by powers of ten where that would be crowded.
func logTicks(low, high float64) []tick {
	const perDecade, most = 3, 10
	low, high = max(low, minAxisValue), max(high, minAxisValue)
	first, last := rankAbove(low*1.0001)-1, rankAbove(high*1.0001)
	stride := 1
	if last-first > most {
		first = perDecade * int(math.Floor(math.Log10(low)))
		stride = perDecade * (1 + (last-first)/(perDecade*most))
	}
	var ticks []tick
	for rank := first; rank < last+stride; rank += stride {
		ticks = append(ticks, tickAt(oneTwoFive(rank)))
	}
	return ticks
}

// oneTwoFive returns a member of the series …, 0.5, 1, 2, 5, 10, …, in which 1
// has rank 0.
func oneTwoFive(rank int) float64 {
	decade := int(math.Floor(float64(rank) / 3))
	return []float64{1, 2, 5}[rank-3*decade] * math.Pow10(decade)
}

// rankAbove returns the rank of the first member that is at least v.
func rankAbove(v float64) int {
	rank := 3 * int(math.Floor(math.Log10(v)))
	for oneTwoFive(rank) < v {
		rank++
	}
	return rank
}
