package fitprocs_test

import (
	"fmt"
	"log"
	"os"

	"github.com/fitprocs/fitprocs"
)

func ExampleStart() {
	// In a container, an empty Config is enough. These limits stand in for a container's.
	tuner, err := fitprocs.Start(fitprocs.Config{CPULimit: 0.01, MemoryLimit: 200 << 20, MemoryRatio: 0.9})
	if err != nil {
		log.Print(err) // a setting was bad, and fitprocs runs without it
	}
	defer tuner.Stop()

	status := tuner.Status()
	fmt.Println(status.Procs.Wanted, "for a", status.Procs.Reason)
	fmt.Println(status.Memory.Wanted>>20, "MiB is", status.Memory.Reason)
	// Output:
	// 1 for a CPU limit of 0.01, rounded up
	// 180 MiB is 90% of the memory limit of 200MiB
}

// Resize a pool of workers when the container is resized.
func ExampleConfig_onChange() {
	changed := make(chan struct{}, 1)
	tuner, _ := fitprocs.Start(fitprocs.Config{
		CPULimit: 1, // stands in for a container's limit
		OnChange: func(fitprocs.Status) {
			select {
			case changed <- struct{}{}:
			default: // a change is already waiting
			}
		},
	})
	defer tuner.Stop()

	resize := func() {
		procs := tuner.Status().Procs
		// Wanted is 0 without a CPU limit, and Value moves with the load in adaptive mode.
		fmt.Println("workers:", max(procs.Wanted, procs.Value))
	}
	resize()
	go func() {
		for range changed {
			resize()
		}
	}()
	// Output: workers: 1
}

func ExampleDetect() {
	// In a container, Detect finds the limits by itself. This variable stands in for one.
	os.Setenv("FITPROCS_CPU_LIMIT", "10m")
	defer os.Unsetenv("FITPROCS_CPU_LIMIT")

	limits, err := fitprocs.Detect()
	if err != nil {
		log.Print(err) // one limit may be Unknown while the other is still valid
	}
	if limits.CPU.State == fitprocs.Limited {
		fmt.Printf("%v CPUs, from %s\n", limits.CPU.Cores, limits.CPU.Source)
	}
	// Output: 0.01 CPUs, from FITPROCS_CPU_LIMIT
}

func ExamplePlan() {
	variables := map[string]string{"FITPROCS_CPU_LIMIT": "10m", "FITPROCS_MIN": "2"}
	status, err := fitprocs.Plan(fitprocs.Target{Getenv: func(name string) string { return variables[name] }})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(status.Procs.Value, "for a", status.Procs.Reason)
	// Output: 2 for a CPU limit of 0.01, rounded up, raised to the minimum of 2
}
