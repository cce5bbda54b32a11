package explain

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"testing"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/diagnose/inspect"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestLayouts(t *testing.T) {
	t.Setenv("GOMAXPROCS", "")
	t.Setenv("GOMEMLIMIT", "")
	testenv.Layouts(t, "../../../../testdata/layouts", func(t *testing.T, root string, want map[string]string) {
		doc, err := CopiedFiles(root, inspect.WhatIf{})
		if err != nil {
			t.Fatal(err)
		}
		var stdout bytes.Buffer
		if err := cli.WriteJSON(&stdout, doc); err != nil {
			t.Fatal(err)
		}
		var got struct {
			CPU struct {
				State string
				Cores float64
			}
			Memory struct {
				State string
				Bytes int64
			}
			Schema, CPUs, GOMAXPROCS int
			GOMEMLIMIT               int64
			Warnings                 []string
		}
		if err := json.Unmarshal(stdout.Bytes(), &got); err != nil {
			t.Fatal(err)
		}
		cpu, memory := got.CPU.State, got.Memory.State
		procs, _ := strconv.Atoi(want["affinity"])
		if cpu == "limited" {
			cpu, procs = fmt.Sprint(got.CPU.Cores), min(procs, int(math.Ceil(got.CPU.Cores)))
		}
		if memory == "limited" {
			memory = fmt.Sprint(got.Memory.Bytes)
		}
		if cpu != want["cpu"] || memory != want["memory"] || fmt.Sprint(got.CPUs) != want["affinity"] || got.Schema != 1 {
			t.Errorf("got %+v, want %v", got, want)
		}
		if got.GOMAXPROCS != procs || got.GOMEMLIMIT != got.Memory.Bytes*9/10 {
			t.Errorf("GOMAXPROCS %d and GOMEMLIMIT %d, want %d and %d", got.GOMAXPROCS, got.GOMEMLIMIT, procs, got.Memory.Bytes*9/10)
		}
		if unknown := cpu == "unknown" || memory == "unknown"; unknown != (len(got.Warnings) > 0) {
			t.Errorf("warnings %q with cpu %s and memory %s", got.Warnings, cpu, memory)
		}
	})
}
