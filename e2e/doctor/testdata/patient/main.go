// Command patient has whichever faults its flags give it. It prints a line when
// it is ready, and leaves by itself in case its test dies.
package main

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"
)

var garbage []byte

func main() {
	procs := flag.Int("procs", 0, "call runtime.GOMAXPROCS with this")
	memory := flag.Int64("memory", -1, "call debug.SetMemoryLimit with this")
	busy := flag.Int("busy", 0, "goroutines that spin")
	allocate := flag.Bool("allocate", false, "keep the garbage collector busy")
	flag.Parse()
	runtime.GOMAXPROCS(*procs)
	debug.SetMemoryLimit(*memory)
	fmt.Println("ready")
	for i := 0; i < *busy; i++ {
		go func() {
			for {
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
	time.Sleep(2 * time.Minute)
}
