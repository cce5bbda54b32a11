// Command hash is a server that only computes, so that it shows what GOMAXPROCS does with
// no garbage collector in the way.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"

	"github.com/fitprocs/fitprocs/cmd/bench/programs/internal/candidate"
)

const spinVariable = "SPIN"

var (
	uneven    = flag.Bool("uneven", false, "make 1 request in 20 twenty times as long as the others")
	neighbour = flag.Bool("neighbour", false, "start a process that is always busy, under the same CPU limit")

	data   = make([]byte, 10<<20)
	served atomic.Int64
)

func main() {
	if os.Getenv(spinVariable) != "" {
		for {
			sha256.Sum256(data)
		}
	}
	candidate.Main(start)
}

func start(addr, _ string) error {
	go func() { log.Fatal(http.ListenAndServe(addr, http.HandlerFunc(hash))) }()
	if !*neighbour {
		return nil
	}
	spinner := exec.Command(os.Args[0]) // it ends with the container
	spinner.Env = []string{spinVariable + "=1"}
	return spinner.Start()
}

func hash(w http.ResponseWriter, _ *http.Request) {
	const usual, short, longEvery = 1 << 20, 512 << 10, 20
	size := usual
	if *uneven {
		size = short
		if served.Add(1)%longEvery == 0 {
			size = len(data)
		}
	}
	fmt.Fprintf(w, "%x\n", sha256.Sum256(data[:size]))
}
