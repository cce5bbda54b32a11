package workload

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// errInterrupted keeps part of a batch from being taken for the whole.
var errInterrupted = errors.New("interrupted before the work was done, so there is no figure")

// sumRandom adds up n xorshift numbers. It shares nothing and allocates
// nothing, so its cost is CPU time alone. It is never inlined, or a caller
// that drops the sum could drop the work.
//
//go:noinline
func sumRandom(seed uint64, n int) uint64 {
	var sum uint64
	x := seed<<1 | 1
	for range n {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
		sum += x
	}
	return sum
}

// sumInParallel has each worker add up its millions of numbers. The total is
// the same under any GOMAXPROCS.
func sumInParallel(ctx context.Context, workers, millions int) (uint64, error) {
	var total atomic.Uint64
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			for i := 0; i < millions && ctx.Err() == nil; i++ {
				total.Add(sumRandom(uint64(worker)<<32|uint64(i), 1_000_000))
			}
		})
	}
	wg.Wait()
	if ctx.Err() != nil {
		return 0, errInterrupted
	}
	return total.Load(), nil
}
