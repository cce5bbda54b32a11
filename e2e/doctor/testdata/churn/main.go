// Command churn makes garbage over a live heap. For each line of input it prints what
// runtime/metrics say of its collector, and its CPU time.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"syscall"
	"time"
)

type node struct {
	next *node
	_    [120]byte
}

var (
	live    *node
	garbage []byte
)

func main() {
	liveMiB := flag.Int("live", 0, "MiB of live heap")
	flag.Parse()
	for range *liveMiB << 20 / 128 {
		live = &node{next: live}
	}
	runtime.GC() // so that the collector's figures are of the whole heap, however busy the machine is
	go func() {
		for ; ; time.Sleep(time.Millisecond) {
			for range 128 {
				garbage = make([]byte, 4<<10)
			}
		}
	}()
	time.Sleep(300 * time.Millisecond)
	fmt.Println("ready")
	samples := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}, {Name: "/cpu/classes/gc/total:cpu-seconds"}}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		metrics.Read(samples)
		fmt.Println(samples[0].Value.Uint64(), samples[1].Value.Uint64(), samples[2].Value.Float64(), float64(usage.Utime.Nano()+usage.Stime.Nano())/1e9)
	}
}
