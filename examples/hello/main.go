// Command hello prints the GOMAXPROCS that the blank import has set. Run it in a
// container with a CPU limit to see the effect.
package main

import (
	"fmt"
	"runtime"

	_ "github.com/fitprocs/fitprocs/auto"
)

func main() {
	fmt.Printf("GOMAXPROCS=%d on %d CPUs\n", runtime.GOMAXPROCS(0), runtime.NumCPU())
}
