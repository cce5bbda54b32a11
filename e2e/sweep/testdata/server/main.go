// Command server misbehaves on request.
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
	needs := flag.String("needs", "", "a file without which it does not start")
	flag.Parse()
	if _, err := os.Stat(*needs); *needs != "" && err != nil {
		log.Fatal(err)
	}
	fault := os.Getenv("FAULT")
	switch fault {
	case "crash":
		log.Fatal("no configuration")
	case "deaf":
		time.Sleep(time.Hour)
	}
	var served atomic.Int64
	log.Fatal(http.ListenAndServe(*addr, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		switch n := served.Add(1); {
		case fault == "die" && n > 5:
			log.Fatal("out of cheese")
		case fault == "500" && n > 1:
			w.WriteHeader(http.StatusInternalServerError)
		case fault == "some" && n%4 == 0:
			w.WriteHeader(http.StatusInternalServerError)
		case fault == "collect":
			runtime.GC()
		}
		burn(*cost)
		fmt.Fprintln(w, runtime.GOMAXPROCS(0))
	})))
}

// burn goes by the thread's CPU time, so that it costs as much on any machine.
func burn(cost time.Duration) {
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
