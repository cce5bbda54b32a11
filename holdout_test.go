package fitprocs

import "testing"

func TestAHoldoutIsLoggedAndSpendsNoMemory(t *testing.T) {
	for share, arm := range map[string]Arm{"100%": ArmHoldout, "0.0001%": ArmTreated} {
		m := newMachineWithHeap(t)
		m.env["FITPROCS_HEAP_BUDGET"], m.env["FITPROCS_HOLDOUT"], m.env["HOSTNAME"] = "on", share, "web-0"
		tuner := m.start(Config{})
		m.collectGarbage(tuner, 3)
		m.expectLog(" arm="+string(arm), 1)
		if s := tuner.Status(); s.Arm != arm || (m.gogc > 100) != (arm == ArmTreated) || m.memory != 900e6 {
			t.Errorf("%s: the arm is %q, with GOGC=%d and GOMEMLIMIT=%d", share, s.Arm, m.gogc, m.memory)
		}
	}
}
