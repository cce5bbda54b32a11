// Command app has whichever faults its flags give it. It prints a line when it is
// ready, and exits after five minutes in case its test has died.
package main

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"
)

type node struct {
	next *node
	_    [7]int
}

var (
	garbage []byte
	kept    *node
)

func main() {
	procs := flag.Int("procs", 0, "call runtime.GOMAXPROCS with this")
	memory := flag.Int64("memory", -1, "call debug.SetMemoryLimit with this")
	busy := flag.Int("busy", 0, "goroutines that spin")
	allocate := flag.Bool("allocate", false, "keep the garbage collector busy")
	keep := flag.Int("keep", 0, "MiB of linked objects to keep, which every collection must walk")
	burst := flag.Duration("burst", 0, "spin for this long, every three seconds")
	flag.Parse()
	for i := 0; i < *keep<<14; i++ {
		kept = &node{next: kept}
	}
	runtime.GOMAXPROCS(*procs)
	debug.SetMemoryLimit(*memory)
	fmt.Println("ready")
	for i := 0; i < *busy; i++ {
		go func() {
			for {
			}
		}()
	}
	if *burst > 0 {
		go func() {
			for ; ; time.Sleep(3*time.Second - *burst) {
				for start := time.Now(); time.Since(start) < *burst; {
				}
			}
		}()
	}
	if *allocate {
		go func() {
			for {
				garbage = make([]byte, 64<<10)
			}
		}()
	}
	time.Sleep(5 * time.Minute)
}
