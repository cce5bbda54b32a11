package analysis

import (
	"slices"
	"time"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

const (
	// A server's memory is read after each turn of its load, and watched for at least minTurns.
	minTurn, maxTurn, minTurns = time.Second, 10 * time.Second, 6

	// A rise counts from one part in riseParts, and at least minRise.
	riseParts, minRise = 100, mebibyte / 2
)

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// MemoryTurn returns the time between two samples of a server's memory.
func MemoryTurn(p results.Plan) time.Duration {
	return min(max(seconds(p.DurationS), minTurn), maxTurn)
}

// ShortestMemoryRun returns how long a server's memory is watched if it stays level.
func ShortestMemoryRun(p results.Plan) time.Duration {
	return max(minTurns*MemoryTurn(p), seconds(p.DurationS))
}

// LongestMemoryRun returns how long it is watched if it keeps rising.
func LongestMemoryRun(p results.Plan) time.Duration {
	return max(seconds(p.MemoryWaitS), ShortestMemoryRun(p))
}

// IsOver reports whether a server's run has been watched for long enough.
func (m MemoryStep) IsOver(r *results.Results, run results.MemoryRun) bool {
	// The first sample covers the start, and the run's length counts from it.
	loaded := seconds(run.LengthS() - run.Samples[0].AtS)
	hasLasted := loaded >= ShortestMemoryRun(r.Plan) && run.LengthS() >= m.LeastS-MemoryTurn(r.Plan).Seconds()/2
	return hasLasted && (m.Purpose == results.TryMore || !isRising(run.Samples)) ||
		loaded >= LongestMemoryRun(r.Plan) || isRising(run.Samples) && !fitsMachine(r.Machine, results.Highest(run.Samples).HeldBytes)
}

// isRising compares the second half of the time under load with the quarter before it. The
// live heap counts too, since it can fill room that a busy start left, or that GOMEMLIMIT bounds.
func isRising(samples []results.MemorySample) bool {
	before, after, ok := halves(samples)
	rose := func(from, to, least int64) bool { return to-from > max(from/riseParts, least) }
	return ok && (rose(before.HeldBytes, after.HeldBytes, minRise) || rose(before.LiveBytes, after.LiveBytes, mebibyte))
}

// halves returns the highest figures in the second quarter of the samples, and in their second half.
func halves(samples []results.MemorySample) (before, after results.MemorySample, ok bool) {
	const minSamples = 3
	if len(samples) < minSamples {
		return before, after, false
	}
	start, end := samples[0].AtS, samples[len(samples)-1].AtS
	from := func(share float64) int {
		return slices.IndexFunc(samples, func(s results.MemorySample) bool { return s.AtS >= start+share*(end-start) })
	}
	quarter, middle := from(0.25), min(from(0.5), len(samples)-2)
	return results.Highest(samples[max(min(quarter, middle), 0) : max(middle, 0)+1]), results.Highest(samples[max(middle, 0)+1:]), true
}
