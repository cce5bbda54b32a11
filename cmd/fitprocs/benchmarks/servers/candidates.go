package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/results"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/sweepflags"
)

// memoryMiB is the memory limit. The libraries are told of it, but no cgroup enforces it.
const memoryMiB = 512

// The candidates that the report treats specially.
const (
	goDefault    = "default"
	automaxprocs = "automaxprocs"
	automemlimit = "automemlimit"
	heapBudget   = "heapbudget"
	adaptive     = "adaptive"
	full         = "full"
	twin         = "twin" // the same settings as full, to show how noisy the machine is
)

// A candidate is an environment, as sweep's --procs takes it. The servers read TUNER.
type candidate struct{ name, env string }

func (c candidate) String() string { return c.name }

var (
	fitprocsEnv = fmt.Sprintf("TUNER=fitprocs,FITPROCS_MEMORY_LIMIT=%dMi", memoryMiB)
	adaptiveEnv = fitprocsEnv + ",FITPROCS_MODE=adaptive"
	fullEnv     = adaptiveEnv + ",FITPROCS_HEAP_BUDGET=on"

	candidates = []candidate{
		{goDefault, ""},
		{automaxprocs, "TUNER=automaxprocs"},
		{automemlimit, "TUNER=automemlimit"},
		{heapBudget, fitprocsEnv + ",FITPROCS_HEAP_BUDGET=on"},
		{adaptive, adaptiveEnv + ",FITPROCS_HEAP_BUDGET=off"},
		{full, fullEnv},
		{twin, fullEnv},
	}
)

var extraForm = regexp.MustCompile(`^([\w.%-]+):([A-Z_][A-Z0-9_]*=.*)$`)

// withExtras adds the candidates of --extra. Their variables come last, and so win.
func withExtras(chosen []candidate, extras []string) ([]candidate, error) {
	for _, extra := range extras {
		match := extraForm.FindStringSubmatch(extra)
		if match == nil {
			return nil, fmt.Errorf("--extra %q is not NAME:VAR=VALUE", extra)
		}
		if slices.Contains(names(slices.Concat(candidates, chosen)), match[1]) {
			return nil, fmt.Errorf("--extra %q takes the name of another candidate", extra)
		}
		chosen = append(chosen, candidate{match[1], fullEnv + "," + match[2]})
	}
	return chosen, nil
}

func parseCandidates(all []candidate) ([]results.Candidate, error) {
	var lists []string
	for _, c := range all {
		lists = append(lists, strings.TrimSuffix(c.name+":"+c.env, ":"))
	}
	return sweepflags.ParseCandidates(lists)
}

// clearSettings keeps this process's variables from tuning every candidate.
func clearSettings() {
	tunes := regexp.MustCompile(`^(GOGC|GOMEMLIMIT|GODEBUG|AUTOMEMLIMIT.*|FITPROCS_.*)$`)
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); tunes.MatchString(name) {
			_ = os.Unsetenv(name)
		}
	}
}
