// Compare uses the drop-in or automaxprocs through their common API.
//
//	compare ours|theirs   prints what happens with each set of options
//	compare time N        calls both N times in turn and prints the costs as JSON
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	theirs "go.uber.org/automaxprocs/maxprocs"

	ours "github.com/fitprocs/fitprocs/automaxprocs/maxprocs"
)

// api can be filled from both packages only if their signatures are the same.
type api[Option any] struct {
	version string
	set     func(...Option) (func(), error)
	logger  func(func(string, ...any)) Option
	least   func(int) Option
	round   func(func(float64) int) Option
}

func main() {
	switch os.Args[1] {
	case "ours":
		api[ours.Option]{ours.Version, ours.Set, ours.Logger, ours.Min, ours.RoundQuotaFunc}.exercise()
	case "theirs":
		api[theirs.Option]{theirs.Version, theirs.Set, theirs.Logger, theirs.Min, theirs.RoundQuotaFunc}.exercise()
	default:
		n, err := strconv.Atoi(os.Args[2])
		check(err)
		check(json.NewEncoder(os.Stdout).Encode(measure(n)))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func (a api[Option]) exercise() {
	// The format and the arguments are shown apart, as a structured logger sees them.
	logger := a.logger(func(format string, args ...any) {
		fmt.Printf("  log %q %#v while GOMAXPROCS is %d\n", format, args, runtime.GOMAXPROCS(0))
	})
	always := func(n int) Option { return a.round(func(float64) int { return n }) }
	ceil := a.round(func(quota float64) int {
		fmt.Println("  rounding", quota)
		return int(math.Ceil(quota))
	})
	fmt.Println("version", a.version)
	for _, c := range []struct {
		name    string
		options []Option
	}{
		{"no options", nil},
		{"logger", []Option{logger}},
		{"nil logger", []Option{logger, a.logger(nil)}},
		{"min 1", []Option{logger, a.least(1)}},
		{"min 5", []Option{logger, a.least(5)}},
		{"min 0", []Option{logger, a.least(0)}},
		{"min 5, then -1", []Option{a.least(5), a.least(-1), logger}},
		{"min 5, then 3", []Option{a.least(5), a.least(3), logger}},
		{"round up", []Option{logger, ceil}},
		{"round up, min 2", []Option{logger, ceil, a.least(2)}},
		{"round to 0", []Option{logger, always(0)}},
		{"round to -3", []Option{logger, always(-3)}},
		{"round to 9", []Option{logger, ceil, always(9)}},
		{"nil rounding", []Option{logger, ceil, a.round(nil)}},
	} {
		fmt.Println(c.name)
		undo, err := a.set(c.options...)
		fmt.Println("  set:", runtime.GOMAXPROCS(0), err)
		undo()
		fmt.Println("  undone:", runtime.GOMAXPROCS(0))
		before := runtime.GOMAXPROCS(7)
		undo()
		fmt.Println("  undone again:", runtime.GOMAXPROCS(before))
	}
}

// cost is that of one call.
type cost struct{ Nanoseconds, Allocations float64 }

// measure times "theirs" twice, so that the pair shows the noise.
func measure(n int) map[string]cost {
	callTheirs := func() { _, err := theirs.Set(); check(err) }
	calls := []struct {
		name string
		call func()
	}{{"ours", func() { _, err := ours.Set(); check(err) }}, {"theirs", callTheirs}, {"control", callTheirs}}
	totals := make([]time.Duration, len(calls))
	for round := range n {
		for turn := range calls {
			i := (round + turn) % len(calls)
			began := time.Now()
			calls[i].call()
			totals[i] += time.Since(began)
		}
	}
	costs := map[string]cost{}
	for i, c := range calls {
		costs[c.name] = cost{float64(totals[i]) / float64(n), testing.AllocsPerRun(10, c.call)}
	}
	return costs
}
