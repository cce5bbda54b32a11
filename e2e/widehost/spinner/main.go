//go:build linux

// Command spinner serves requests that each cost a fixed CPU time, however
// slowly the CPU is emulated. It runs fitprocs if FITPROCS_MODE is set.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/fitprocs/fitprocs"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "address to listen on")
	cost := flag.Duration("cost", 40*time.Millisecond, "CPU time of a request")
	narrow := flag.String("narrow", os.DevNull, "`file` that gets a line for each request that finds adaptive mode below its highest GOMAXPROCS")
	flag.Parse()
	adapts := os.Getenv("FITPROCS_MODE") != ""
	narrowLog, err := os.OpenFile(*narrow, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		log.Fatal(err)
	}
	if adapts {
		tuner, err := fitprocs.Start(fitprocs.Config{})
		if err != nil {
			log.Fatal(err)
		}
		// Go's default would otherwise be measured under the name of adaptive mode.
		time.AfterFunc(2*time.Second, func() {
			if s := tuner.Status(); !s.Adaptive.Active {
				log.Fatalf("fitprocs is not adapting: %+v", s)
			}
		})
	}
	log.Fatal(http.ListenAndServe(*addr, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if procs := runtime.GOMAXPROCS(0); adapts && procs < runtime.NumCPU() {
			fmt.Fprintln(narrowLog, procs)
		}
		spin(*cost)
	})))
}

func spin(cost time.Duration) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for end := threadTime() + cost; threadTime() < end; {
		// Emulated system calls are slow and contend for locks, so make few.
		for range 100_000 {
			continue
		}
	}
}

// threadTime makes a raw call, since during an ordinary one the scheduler may
// give the P away, and more than GOMAXPROCS threads would spin.
func threadTime() time.Duration {
	var t unix.Timespec
	if _, _, errno := unix.RawSyscall(unix.SYS_CLOCK_GETTIME, unix.CLOCK_THREAD_CPUTIME_ID, uintptr(unsafe.Pointer(&t)), 0); errno != 0 {
		log.Fatal(errno)
	}
	return time.Duration(t.Nano())
}
