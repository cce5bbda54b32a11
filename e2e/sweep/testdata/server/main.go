// Command server is the HTTP server that the sweep tests measure. Its flags set what
// a request costs, and the variable FAULT makes it misbehave.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

func main() {
	addr := flag.String("addr", "", "where to listen")
	cost := flag.Duration("cost", 0, "CPU time that each request takes")
	costPerProc := flag.Duration("cost-per-proc", 0, "further CPU time that each request takes, multiplied by GOMAXPROCS")
	wait := flag.Duration("wait", 0, "how long each request sleeps in one of GOMAXPROCS workers")
	needs := flag.String("needs", "", "a file without which it does not start")
	flag.Parse()
	if _, err := os.Stat(*needs); *needs != "" && err != nil {
		log.Fatal(err)
	}
	fault := os.Getenv("FAULT")
	switch fault {
	case "crash":
		log.Fatal("no configuration")
	case "never-listen":
		time.Sleep(time.Hour)
	}
	var served atomic.Int64
	workers := make(chan struct{}, runtime.GOMAXPROCS(0))
	log.Fatal(http.ListenAndServe(*addr, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		switch n := served.Add(1); {
		case fault == "die" && n > 5:
			log.Fatal("lost the database")
		case fault == "500" && n > 1:
			w.WriteHeader(http.StatusInternalServerError)
		case fault == "some" && n%4 == 0:
			w.WriteHeader(http.StatusInternalServerError)
		case fault == "collect":
			runtime.GC()
		}
		if *wait > 0 {
			workers <- struct{}{}
			time.Sleep(*wait)
			<-workers
		}
		useCPU(*cost + *costPerProc*time.Duration(cap(workers)))
		fmt.Fprintln(w, runtime.GOMAXPROCS(0))
	})))
}

// useCPU spins until the thread has used the given CPU time, so that a request costs
// the same on a slow or a busy machine.
func useCPU(cost time.Duration) {
	if cost == 0 {
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	now := func() time.Duration {
		const threadClock = 3 // CLOCK_THREAD_CPUTIME_ID
		var t syscall.Timespec
		_, _, _ = syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, threadClock, uintptr(unsafe.Pointer(&t)), 0)
		return time.Duration(t.Nano())
	}
	for until := now() + cost; now() < until; {
	}
}
