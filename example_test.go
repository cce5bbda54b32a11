package fitprocs_test

import (
	"fmt"
	"log"
	"log/slog"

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
	resize := func(workers int) { log.Println("workers:", workers) }

	tuner, _ := fitprocs.Start(fitprocs.Config{
		Logger:   slog.Default(),
		OnChange: func(s fitprocs.Status) { resize(s.Procs.Value) },
	})
	defer tuner.Stop()
	resize(tuner.Status().Procs.Value)
}

func ExampleDetect() {
	limits, err := fitprocs.Detect()
	if err != nil {
		log.Print(err) // one limit may be Unknown while the other is still valid
	}
	if limits.CPU.State == fitprocs.Limited {
		fmt.Printf("%v CPUs, from %s\n", limits.CPU.Cores, limits.CPU.Source)
	}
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
