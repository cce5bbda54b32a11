// Package candidate starts the library that the variable TUNER names, and checks
// while the server runs that the runtime has the settings that it should.
package candidate

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/automaxprocs/maxprocs"

	"github.com/fitprocs/fitprocs"
	"github.com/fitprocs/fitprocs/fitprom"
)

// The values of the variable TUNER.
const (
	none         = "none"
	automaxprocs = "automaxprocs"
	fitprocsName = "fitprocs"
	unchecked    = "unchecked" // as none, for a caller that gives settings of its own
)

// checkInterval fits two checks into the warm-up alone.
const checkInterval = 500 * time.Millisecond

type candidate struct {
	library  string
	cpuLimit float64
	memory   uint64
}

// Main tunes the process, calls start and never returns. The server must keep
// any files in dir, which is empty. If the runtime's settings are ever not the
// candidate's, Main ends the process, and so fails the run.
func Main(start func(addr, dir string) error) {
	c := candidate{library: cmp.Or(os.Getenv("TUNER"), none)}
	addr := flag.String("addr", "127.0.0.1:8080", "address to listen on")
	flag.Float64Var(&c.cpuLimit, "cpus", 0, "CPU limit that the process runs under, if any; only to check the settings")
	flag.Uint64Var(&c.memory, "memory", 1<<30, "its memory limit in bytes, likewise")
	metrics := flag.String("metrics", "", "address at which to export Go's metrics and fitprocs', if any")
	flag.Parse()

	if err := c.apply(); err != nil {
		log.Fatal(err)
	}
	if *metrics != "" {
		prometheus.MustRegister(fitprom.NewCollector())
		go func() { log.Fatal(http.ListenAndServe(*metrics, promhttp.Handler())) }()
	}
	dir, err := os.MkdirTemp("", "server-") // it goes with the container
	if err != nil {
		log.Fatal(err)
	}
	if err := start(*addr, dir); err != nil {
		log.Fatal(err)
	}
	for ; ; time.Sleep(checkInterval) {
		if err := c.check(); err != nil && c.library != unchecked {
			log.Fatalf("the candidate is not in effect: %v", err)
		}
	}
}

func (c candidate) apply() (err error) {
	switch c.library {
	case none, unchecked:
	case automaxprocs:
		_, err = maxprocs.Set()
	case fitprocsName:
		_, err = fitprocs.Start(fitprocs.Config{})
	default:
		err = fmt.Errorf("TUNER=%s is none of %s, %s and %s", c.library, none, automaxprocs, fitprocsName)
	}
	return err
}
