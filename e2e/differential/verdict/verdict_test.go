package verdict

import (
	"errors"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/e2e/differential/program"
)

var spec = program.Spec{Seed: 7, LimitMiB: 100}

func lived(percent int64, cpu float64) Run {
	return Run{Usage: program.Usage{PeakBytes: percent << 20, CPUSeconds: cpu}}
}

// replay gives each build's runs in turn, and then its last again.
func replay(runs map[string][]Run) Runner {
	return func(_ program.Spec, build string) (Run, error) {
		next := runs[build][0]
		if len(runs[build]) > 1 {
			runs[build] = runs[build][1:]
		}
		return next, nil
	}
}

func TestVerdicts(t *testing.T) {
	ok, slow, full, dead := lived(84, 1), lived(84, 1.21), lived(85, 1), Run{Death: "killed"}
	for _, c := range []struct {
		name        string
		deathsOnly  bool
		plain, auto []Run
		runs        int // of auto
		band        Band
		listed      string
	}{
		{"lives", false, []Run{ok}, []Run{lived(99, 1.2)}, 1, Promised, ""},
		{"one death is enough", false, []Run{ok}, []Run{dead, ok}, 5, Promised, "FAILED"},
		{"dies in a rerun for CPU", false, []Run{ok}, []Run{slow, dead, ok}, 5, Promised, "FAILED"},
		{"plain dies in a rerun", false, []Run{ok, dead, ok}, []Run{dead}, 5, Upper, "Moved"},
		{"plain fills up in a rerun", false, []Run{ok, full, ok}, []Run{dead}, 5, Upper, "Moved"},
		{"dies in the upper band", false, []Run{full}, []Run{dead}, 1, Upper, "Dead with an import"},
		{"dies anyway", false, []Run{dead}, nil, 0, DiesAnyway, "Dead without"},
		{"slow twice", false, []Run{ok}, []Run{slow, slow, ok}, 5, Promised, ""},
		{"slow three times", false, []Run{ok}, []Run{slow, slow, slow, ok}, 5, Promised, "FAILED"},
		{"being slow moves nothing", false, []Run{ok, full}, []Run{slow}, 5, Promised, "FAILED"},
		{"slow, counting deaths", true, []Run{ok}, []Run{slow}, 1, Promised, ""},
		{"dead, counting deaths", true, []Run{ok}, []Run{dead}, 1, Promised, "FAILED"},
	} {
		t.Run(c.name, func(t *testing.T) {
			rules := Rules{Imports: []string{"auto"}, Rerun: !c.deathsOnly, CPU: !c.deathsOnly}
			o, err := rules.Try(spec, replay(map[string][]Run{program.Plain: c.plain, "auto": c.auto}))
			if err != nil {
				t.Fatal(err)
			}
			if len(o.Runs["auto"]) != c.runs || o.Band() != c.band || o.Failed() != (c.listed == "FAILED") {
				t.Errorf("%d runs, %s, failed: %t", len(o.Runs["auto"]), o.Band(), o.Failed())
			}
			report := Report([]Outcome{o})
			if !strings.Contains(report, c.listed) || strings.Contains(report, "seed 7") != (c.listed != "") {
				t.Errorf("want it listed under %q:\n%s", c.listed, report)
			}
		})
	}
}

func TestABrokenRunnerGivesNoVerdict(t *testing.T) {
	broken := errors.New("no engine")
	_, err := Rules{}.Try(spec, func(program.Spec, string) (Run, error) { return Run{}, broken })
	if !errors.Is(err, broken) {
		t.Errorf("got %v, want %v", err, broken)
	}
}
