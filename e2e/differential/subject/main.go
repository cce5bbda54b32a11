//go:build linux

// Subject runs the program whose spec is its argument, and prints its usage, both as JSON.
// Any failure, such as an open that fails, is a death. A build tag chooses its import.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/fitprocs/fitprocs/e2e/differential/program"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

func main() {
	log.SetFlags(0)
	isChild := flag.Bool("child", false, "print a line after the last step, and stay until the input ends")
	flag.Parse()
	var spec program.Spec
	check(json.Unmarshal([]byte(flag.Arg(0)), &spec))

	p := &process{limitMiB: spec.LimitMiB}
	for _, step := range spec.Steps {
		p.do(step)
	}
	p.finish()

	if *isChild {
		fmt.Println("ready")
		must(io.Copy(io.Discard, os.Stdin))
		return
	}
	check(json.NewEncoder(os.Stdout).Encode(program.Usage{PeakBytes: peakBytes(), CPUSeconds: cpuSeconds()}))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
