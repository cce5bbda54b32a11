//go:build linux

package main

import (
	"crypto/md5"
	"os"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/fitprocs/fitprocs/e2e/differential/program"
)

const busyGoroutines = 4

// process is what a program has taken so far.
type process struct {
	limitMiB   int
	ballastMiB int
	kept       []any
	mapped     [][]byte
	busy       sync.WaitGroup
	children   []child
}

func (p *process) keep(value any) { p.kept = append(p.kept, value) }

func (p *process) do(s program.Step) {
	workers, each := 1, func() {}
	switch s.Part {
	case program.Garbage:
		workers = s.Value
	case program.PointerHeap:
		p.keep(pointerHeap(s.MiB))
	case program.FlatHeap:
		p.keep(flatHeap(s.MiB))
	case program.Big:
		touch(make([]byte, s.MiB*mib))
	case program.Ballast:
		if s.Value != 0 {
			debug.SetGCPercent(s.Value)
		}
		p.keep(make([]byte, s.MiB*mib))
		p.ballastMiB += s.MiB
	case program.Pool:
		workers = runtime.GOMAXPROCS(0)
		p.keep(flatHeap(workers * s.MiB))
	case program.Busy:
		for range busyGoroutines {
			p.busy.Go(func() { hash(s.Value * mib / busyGoroutines) })
		}

	case program.CMemory:
		paced(s.MiB, s.Millis, func() { cMemory(mib) })
	case program.Tmpfs:
		p.keep(tmpfsFile(s.MiB, s.Millis))
	case program.Mapped:
		p.mapped = append(p.mapped, mappedFile(s.MiB))
	case program.Child:
		p.start(program.Plain, program.Step{Part: program.CMemory, MiB: s.MiB, Millis: s.Millis})
	case program.Twin:
		s.Part = program.FlatHeap
		p.start(os.Args[0], s)
		return // the garbage was the twin's

	case program.FileFinalizers:
		each = func() { leakFiles(s.Value, byFinalizer) }
	case program.FileCleanups:
		each = func() { leakFiles(s.Value, byCleanup) }
	case program.CFinalizers:
		each = func() { leakCMemory(s.Value*kib, byFinalizer) }
	case program.CCleanups:
		each = func() { leakCMemory(s.Value*kib, byCleanup) }

	case program.SavedProcs:
		saved := runtime.GOMAXPROCS(s.Value)
		defer runtime.GOMAXPROCS(saved)
	case program.SavedGOGC:
		saved := debug.SetGCPercent(s.Value)
		defer debug.SetGCPercent(saved)
	case program.SavedLimit:
		// Under a value that leaves its ballast out, the program would thrash. Its CPU time then
		// changes by a quarter with any import, even one of the standard library.
		saved := debug.SetMemoryLimit(int64(p.limitMiB*s.Value/100+p.ballastMiB) * mib)
		defer debug.SetMemoryLimit(saved)
	default:
		panic("unknown part " + s.Part)
	}
	p.churn(s, workers, each)
}

// churn shares a step's garbage among workers, who call each once for every MiB.
func (p *process) churn(s program.Step, workers int, each func()) {
	var group sync.WaitGroup
	for worker := range workers {
		share := (s.Garbage + worker) / workers // these add up to s.Garbage
		group.Go(func() {
			paced(share, s.Millis, func() {
				makeGarbage()
				for _, file := range p.mapped {
					lookUp(file)
				}
				each()
			})
		})
	}
	group.Wait()
}

func (p *process) finish() {
	p.busy.Wait()
	for _, c := range p.children {
		c.stop()
	}
	runtime.KeepAlive(p)
}

// hash computes without allocating. MD5 costs about the same on all CPUs.
func hash(bytes int) {
	var block [4 * kib]byte
	for range bytes / len(block) {
		block[0] = md5.Sum(block[:])[0]
	}
}
