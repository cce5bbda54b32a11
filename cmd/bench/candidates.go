package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A candidate is a way to run a server. The servers read TUNER, and the other variables
// are the defaults that each import sets.
type candidate struct {
	name   string
	env    []string
	memory int64 // the container's limit
}

func (c candidate) String() string { return c.name }

const usualMemory, smallMemory = 1 << 30, 512 << 20

var (
	goDefault    = candidate{"go", nil, usualMemory}
	automaxprocs = candidate{"automaxprocs", []string{"TUNER=automaxprocs"}, usualMemory}
	auto         = candidate{"auto", []string{"TUNER=fitprocs"}, usualMemory}
	heapBudget   = auto.with("heapbudget", "FITPROCS_HEAP_BUDGET=on")
	adaptive     = heapBudget.with("adaptive", "FITPROCS_MODE=adaptive")
	// twin is the same as heapBudget, so their ratio shows how noisy the machine is.
	twin = heapBudget.with("twin")
	// The peers need no small form, since a heap far below the limit does not depend on it.
	smallHeapBudget = candidate{"heapbudget-512", heapBudget.env, smallMemory}

	peers      = []candidate{goDefault, automaxprocs}
	imports    = []candidate{auto, heapBudget, adaptive}
	candidates = slices.Concat(peers, imports, []candidate{smallHeapBudget, twin})
)

// with returns a candidate with further variables, which come last and so win.
func (c candidate) with(name string, env ...string) candidate {
	return candidate{name, slices.Concat(c.env, env), c.memory}
}

var extraForm = regexp.MustCompile(`^([\w.%-]+):([A-Z_][A-Z0-9_]*=.*)$`)

func parseExtras(texts []string) ([]candidate, error) {
	var extras []candidate
	for _, text := range texts {
		match := extraForm.FindStringSubmatch(text)
		if match == nil {
			return nil, fmt.Errorf("--extra %q is not NAME:VAR=VALUE", text)
		}
		if slices.Contains(names(slices.Concat(candidates, extras)), match[1]) {
			return nil, fmt.Errorf("--extra %q takes the name of another candidate", text)
		}
		extras = append(extras, heapBudget.with(match[1], strings.Split(match[2], ",")...))
	}
	return extras, nil
}
