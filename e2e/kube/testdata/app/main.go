// Command app is the service in the tests' pods. It tells its live settings at
// /, spends CPU time at /work, exits at /exit, and takes 256 MiB at /overfill.
package main

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

var garbage []byte

func main() {
	listen := flag.String("listen", ":8080", "address")
	cpu := flag.Float64("cpu", 0, "CPUs to use, at most 1")
	garbageMiB := flag.Int("garbage", 0, "MiB of garbage to make at the start; a little more is then made every second")
	webhook := flag.String("webhook", "", "also be an admission webhook, at this IP address")
	flag.Parse()
	if *webhook != "" {
		serveWebhook(*webhook)
	}
	if *cpu > 0 {
		go useCPU(*cpu)
	}
	if *garbageMiB > 0 {
		allocate(*garbageMiB << 20)
		go func() {
			for range time.Tick(time.Second) {
				allocate(64 << 10)
			}
		}()
	}
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(struct{ Procs, MemoryLimit, Resident int64 }{
			int64(runtime.GOMAXPROCS(0)), debug.SetMemoryLimit(-1), resident(),
		})
	})
	http.HandleFunc("/work", func(http.ResponseWriter, *http.Request) {
		sha256.Sum256(make([]byte, 1<<20))
	})
	http.HandleFunc("/exit", func(http.ResponseWriter, *http.Request) {
		time.AfterFunc(time.Second, func() { os.Exit(0) })
	})
	http.HandleFunc("/overfill", func(http.ResponseWriter, *http.Request) {
		time.AfterFunc(time.Second, func() { allocate(256 << 20) })
	})
	log.Fatal(http.ListenAndServe(*listen, nil))
}

// useCPU measures its work in CPU time, so that it uses the same share on any machine.
func useCPU(cpus float64) {
	const period = 100 * time.Millisecond
	for range time.Tick(period) {
		for until := cpuTime() + time.Duration(cpus*float64(period)); cpuTime() < until; {
		}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func allocate(bytes int) {
	garbage = make([]byte, bytes)
	for i := 0; i < bytes; i += os.Getpagesize() {
		garbage[i] = 1
	}
}

func resident() int64 {
	var size, pages int64
	statm, _ := os.ReadFile("/proc/self/statm")
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	return pages * int64(os.Getpagesize())
}
