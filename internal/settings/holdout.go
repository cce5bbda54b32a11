package settings

import "hash/fnv"

// Arm is one of the two groups into which a holdout divides a service's replicas. It is
// empty without a holdout.
type Arm string

// The arms.
const (
	Holdout Arm = "holdout"
	Treated Arm = "treated"
)

// applyHoldout takes what the import auto lacks from a replica in the holdout, whether an
// import, the code or a variable asked for it.
func (r *resolver) applyHoldout(s *Settings, share float64) {
	if share == 0 {
		return
	}
	name := r.env.hostname()
	if name == "" {
		if r.env.Hostname != nil { // another process may well know its own
			r.Warnf("%s is ignored, because the host name, which decides the arm, cannot be read", HoldoutVariable)
		}
		return
	}
	if s.Arm = armOf(name, share); s.Arm == Treated {
		return
	}
	s.HeapBudget = HeapBudget{}
	if s.Mode == Adaptive {
		s.Mode = Follow
	}
}

func (e Env) hostname() string {
	if e.Hostname == nil {
		return e.Get("HOSTNAME")
	}
	name, _ := e.Hostname() // empty with an error
	return name
}

// armOf gives each name a fixed place from 0 to 1, so a larger share keeps the replicas
// that a smaller one held out. Changing the hash would move replicas in mid-experiment.
func armOf(hostname string, share float64) Arm {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(hostname))
	// FNV's high bits hardly depend on the last bytes, which are all that tell web-0 from web-1.
	x := hash.Sum64()
	for i := 0; i < 2; i++ {
		x = (x ^ x>>32) * 0x9e3779b97f4a7c15
	}
	if float64(x>>11)/(1<<53) < share {
		return Holdout
	}
	return Treated
}
