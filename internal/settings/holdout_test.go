package settings

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
)

func TestAHoldoutReplicaHasTheSettingsOfAuto(t *testing.T) {
	imported := Defaults()
	imported.Mode, imported.HeapBudget = Adaptive, HeapBudget{Default: true}
	want, _ := Resolve(Defaults(), Code{}, environ("FITPROCS_MAX=4"))
	want.Arm = Holdout
	for name, asked := range map[string]struct {
		defaults Settings
		code     Code
		env      []string
	}{
		"by an import": {defaults: imported},
		"in code":      {defaults: Defaults(), code: Code{Mode: "adaptive", HeapBudgetRatio: 0.25}},
		"by variables": {defaults: Defaults(), env: []string{"FITPROCS_MODE=adaptive", "FITPROCS_HEAP_BUDGET=on"}},
	} {
		got, problems := Resolve(asked.defaults, asked.code, environ(append(asked.env, "FITPROCS_MAX=4", "FITPROCS_HOLDOUT=100%", "HOSTNAME=web-0")...))
		if got != want || len(problems.Warnings) > 0 {
			t.Errorf("%s: got %+v and %q, want %+v", name, got, problems.Warnings, want)
		}
	}
	if got, _ := resolve(Code{Mode: "off"}, "FITPROCS_HOLDOUT=100%", "HOSTNAME=web-0"); got.Mode != Off {
		t.Errorf("a holdout turned the mode off into %s", got.Mode)
	}
}

func TestHoldoutSpellings(t *testing.T) {
	for text, want := range map[string]Arm{"100%": Holdout, " '1' ": Holdout, "0.0001%": Treated, "0": "", "0%": "", "off": "", "10": "bad", "-5%": "bad", "some": "bad"} {
		s, problems := resolve(Code{}, "FITPROCS_HEAP_BUDGET=on", "FITPROCS_HOLDOUT="+text, "HOSTNAME=web-0")
		if s.HeapBudget.Default != (want != Holdout) {
			t.Errorf("%q: the budget is %+v", text, s.HeapBudget)
		}
		if len(problems.Errors) > 0 {
			s.Arm += "bad"
		}
		if s.Arm != want {
			t.Errorf("%q: got %q, want %q", text, s.Arm, want)
		}
	}
}

func TestAHoldoutNeedsAHostName(t *testing.T) {
	env := environ("FITPROCS_HOLDOUT=100%")
	env.Hostname = func() (string, error) { return "", errors.New("no name") }
	if s, problems := Resolve(Defaults(), Code{}, env); s.Arm != "" || !strings.Contains(fmt.Sprint(problems.Warnings), "host name") {
		t.Errorf("the arm is %q, with the warnings %q", s.Arm, problems.Warnings)
	}
}

// A StatefulSet's names differ only at the end, so each set of ten must be a fair draw.
func TestArmsAreAFairDraw(t *testing.T) {
	const services, replicas, share = 2000, 10, 0.1
	var held, withNone float64
	for service := 0; service < services; service++ {
		before := held
		for replica := 0; replica < replicas; replica++ {
			name := fmt.Sprintf("web%d-%d", service, replica)
			if armOf(name, share) == Holdout {
				held++
				if armOf(name, 2*share) != Holdout {
					t.Fatalf("a larger share released %s", name)
				}
			}
		}
		if held == before {
			withNone++
		}
	}
	if got := held / services / replicas; math.Abs(got-share) > 0.01 {
		t.Errorf("a share of %v was held out", got)
	}
	if got, want := withNone/services, math.Pow(1-share, replicas); math.Abs(got-want) > 0.04 {
		t.Errorf("%v of the services have no holdout, want about %v", got, want)
	}
}

func TestAReplicaKeepsItsArmInEveryRelease(t *testing.T) {
	var got string
	for i := 0; i < 16; i++ {
		got += string(armOf(fmt.Sprint("web-", i), 0.5)[:1])
	}
	if want := "hthttthhhhthhthh"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
