//go:build linux

package probe

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fitprocs/fitprocs"
)

var load struct {
	stop    atomic.Bool
	workers sync.WaitGroup
	garbage atomic.Pointer[[]byte]
}

// setLoad keeps n goroutines busy making garbage and reading the status.
func setLoad(n int) error {
	load.stop.Store(true)
	load.workers.Wait()
	load.stop.Store(false)
	load.garbage.Store(nil)
	for ; n > 0; n-- {
		load.workers.Add(1)
		go func() {
			defer load.workers.Done()
			for i := 0; !load.stop.Load(); i++ {
				block := bytes.Repeat([]byte{1}, 16<<10)
				load.garbage.Store(&block)
				if i%64 == 0 {
					fitprocs.Current().Status()
				}
			}
		}()
	}
	return nil
}

// churn keeps a live heap of so many MiB, and replaces all of it four times.
func churn(mib int) error {
	const blockSize = 64 << 10
	live := make([][]byte, mib<<20/blockSize)
	for i := 0; i < 5*len(live); i++ {
		live[i%len(live)] = bytes.Repeat([]byte{1}, blockSize)
	}
	return nil
}

var kept [][]byte

// grow adds so many MiB to the live heap, evenly over a second.
func grow(mib int) error {
	for began, i := time.Now(), 1; i <= mib; i++ {
		kept = append(kept, bytes.Repeat([]byte{1}, 1<<20))
		time.Sleep(time.Until(began.Add(time.Second * time.Duration(i) / time.Duration(mib))))
	}
	return nil
}

type link struct{ next, _ *link }

var chain *link

// pointers adds so many MiB to the live heap in a form that is slow to mark.
func pointers(mib int) error {
	for i := 0; i < mib<<20/16; i++ {
		chain = &link{next: chain}
	}
	return nil
}

// awaitCycles returns after n more collections.
func awaitCycles(n int) error {
	cycles := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}}
	metrics.Read(cycles)
	for end := cycles[0].Value.Uint64() + uint64(n); cycles[0].Value.Uint64() < end; metrics.Read(cycles) {
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

// askNeighbour runs a command in the probe that neighbour has started.
var askNeighbour = func(string) error { return nil }

// neighbour starts another probe beside this one, and has it fill so many MiB.
func neighbour(mib int) error {
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = []string{"FITPROCS_MODE=off"}, os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	answers := json.NewDecoder(out)
	askNeighbour = func(line string) error {
		fmt.Fprintln(in, line)
		return answers.Decode(new(State))
	}
	return askNeighbour(fmt.Sprint("fill ", mib))
}

func checkNeighbour(string) error { return askNeighbour("state") }

// fill touches memory outside Go's heap as fast as it can, and keeps it.
func fill(mib int) error {
	memory, err := syscall.Mmap(-1, 0, mib<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	for i := 0; i < len(memory); i += 4096 {
		memory[i] = 1
	}
	filled = memory
	return err
}

var filled []byte

// unfill frees the memory of the last fill.
func unfill(string) error { return syscall.Munmap(filled) }

// writeToTmpfs leaves a file of so many MiB in memory. It cannot use fallocate, which
// on tmpfs undoes its work at any signal, such as the one by which Go preempts.
func writeToTmpfs(mib int) error {
	file, err := os.Create("/dev/shm/probe")
	if err != nil {
		return err
	}
	const blockSize = 64 << 10
	block := make([]byte, blockSize)
	for i := 0; i < mib<<20/blockSize && err == nil; i++ {
		_, err = file.Write(block)
	}
	return errors.Join(err, file.Close())
}

// ballast adds so many MiB to the live heap, and never touches them.
func ballast(mib int) error {
	kept = append(kept, make([]byte, mib<<20))
	return nil
}

// jump adds so many MiB to the live heap as fast as it can.
func jump(mib int) error {
	const blockSize = 4 << 10
	for i := 0; i < mib<<20/blockSize; i++ {
		kept = append(kept, bytes.Repeat([]byte{1}, blockSize))
	}
	return nil
}

// spin starts n goroutines that never rest and never allocate.
func spin(n int) error {
	for ; n > 0; n-- {
		go func() {
			for block := make([]byte, 64<<10); ; {
				sha256.Sum256(block)
			}
		}()
	}
	return nil
}
