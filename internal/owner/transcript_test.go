package owner

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

var update = flag.Bool("update", false, "rewrite the right-hand sides of testdata/*.txt")

var stateNames = map[State]string{
	New: "New", Runtime: "Runtime", UnclearChange: "UnclearChange", UnclearAtStart: "UnclearAtStart", Program: "Program", OverrideAbandoned: "OverrideAbandoned",
	Environment: "Environment", Exec: "Exec", Held: "Held", HeldOverExec: "HeldOverExec",
	HeldOverEnvironment: "HeldOverEnvironment", HeldOverProgram: "HeldOverProgram",
}

// transcript plays one story on a host of 8 CPUs. testdata/README.md has the commands.
type transcript struct {
	machine  Machine
	variable Variable
	defaults Defaults
	request  Request
	value    int64 // in force
	now      time.Duration
	slipIn   []int64 // values that the program sets just before our next writes
}

func newTranscript() *transcript {
	return &transcript{value: 8, defaults: Defaults{Now: 8, AtStart: 8, Min: 2, Max: 8, Updates: true}}
}

func (s *transcript) run(t *testing.T, command, arg string) string {
	n, _ := strconv.ParseInt(arg, 10, 64)
	switch command {
	case "variable", "exec":
		s.variable, s.value = Variable{Value: n, Set: true, FromExec: command == "exec"}, n
	case "program", "updater":
		s.value = n
	case "program-slips-in":
		s.slipIn = append(s.slipIn, n)
	case "go-would-choose":
		s.defaults.Now = n
	case "go-makes-no-updates":
		s.defaults.Updates = false
	case "go-reads-a-hidden-limit":
		s.defaults.Hidden = true
	case "ours-are-distinctive":
		s.request.Distinctive = true
	case "default-is-fixed":
		s.defaults, s.value = FixedDefault(n), n
	case "override":
		s.request.Override = Override{strings.Contains(arg, "env"), strings.Contains(arg, "program")}
	case "ceiling":
		s.request.Ceiling = n
	case "seconds-pass":
		s.now += time.Duration(n) * time.Second
	case "start":
		s.machine.Start(s.variable, s.value, s.defaults, s.now)
		return stateNames[s.machine.State()]
	case "want", "want-nothing", "pin", "stop":
		r := s.request
		if r.Stop = command == "stop"; command == "pin" {
			r.Pin = n
		} else {
			r.Value = n
		}
		return s.tick(r)
	default:
		t.Fatalf("no such command as %q", command)
	}
	return ""
}

func (s *transcript) tick(r Request) string {
	s.machine.Observe(s.value, s.defaults, s.now)
	var did string
	action := s.machine.Ask(r)
	if action.Reset {
		s.value, did = s.defaults.Now, fmt.Sprintf("reset to %d, ", s.defaults.Now)
		s.machine.WasReset(s.value, s.now)
	}
	for action.Write {
		if len(s.slipIn) > 0 {
			s.value, s.slipIn = s.slipIn[0], s.slipIn[1:]
		}
		replaced := s.value
		s.value, did = action.Value, did+fmt.Sprintf("write %d, ", action.Value)
		action = s.machine.Wrote(replaced)
	}
	return did + stateNames[s.machine.State()]
}

func TestTranscripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	reached := map[string]bool{"New": true}
	for _, path := range paths {
		want, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		lines, s := strings.Split(string(want), "\n"), newTranscript()
		for i, line := range lines {
			if line == "" || line[0] == '#' {
				s = newTranscript()
				continue
			}
			input, _, _ := strings.Cut(line, "->")
			input = strings.TrimSpace(input)
			command, arg, _ := strings.Cut(input, " ")
			lines[i] = input
			if result := s.run(t, command, arg); result != "" {
				lines[i] = fmt.Sprintf("%-14s-> %s", input, result)
				reached[stateNames[s.machine.State()]] = true
			}
			if lines[i] != line && !*update {
				t.Errorf("%s:%d:\n got %s\nwant %s", path, i+1, lines[i], line)
			}
		}
		if *update {
			if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	if len(reached) != len(stateNames) {
		t.Errorf("the transcripts reach only %v", reached)
	}
}

func TestNoTwoRowsOverlap(t *testing.T) {
	for i, a := range transitions {
		for j, b := range transitions[:i] {
			if a.from&b.from != 0 && a.on&b.on != 0 {
				t.Errorf("rows %d and %d both apply", j, i)
			}
		}
	}
}
