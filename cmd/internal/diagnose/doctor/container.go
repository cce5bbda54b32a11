package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// container is the Go processes that get their variables and limits from one place: a
// container, a service, or else one process.
type container struct {
	processes []*Process // worst first
	fixes     []string   // that end all their findings; as a rule there is one
}

func (c *container) name() string {
	p := c.processes[0]
	if p.ContainerID != "" || p.InService() {
		return p.Label()
	}
	return fmt.Sprintf("%s (PID %d)", p.Program, p.PID)
}

func byContainer(targets []*target) (groups [][]*target) {
	index := map[string]int{}
	for _, t := range targets {
		key := cmp.Or(t.ContainerID, t.serviceCgroup(), fmt.Sprint(t.PID))
		if _, ok := index[key]; !ok {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], t)
	}
	return groups
}

// markLargest picks the largest process of each memory cgroup, since kills are counted there.
func markLargest(targets []*target) {
	largest := map[string]*target{}
	for _, t := range targets {
		key := t.ContainerID
		if chain := t.snapshot.Limits.MemoryChain; key == "" && len(chain) > 0 {
			key = chain[0].Path
		}
		if other := largest[key]; other == nil || t.RSS > other.RSS {
			largest[key] = t
		}
	}
	for _, t := range largest {
		t.standsForContainer = true
	}
}

// placedChange is a change, with the place of the process that needs it.
type placedChange struct {
	Change
	place Place
}

// diagnoseContainer applies the rules, and gives fixes that do not contradict one another.
func diagnoseContainer(members []*target, ignore []string) *container {
	var changes []*Change
	for _, t := range members {
		t.BudgetGain = t.estimateBudgetGain()
		t.applyRules(ignore)
		for i := range t.Findings {
			changes = append(changes, &t.Findings[i].Change)
		}
	}
	reconcile(changes...)

	slices.SortFunc(members, func(a, b *target) int { return worstFirst(a.Process, b.Process) })
	c := &container{}
	var merged []placedChange
	for _, t := range members {
		c.processes = append(c.processes, t.Process)
		place := t.place()
		for i, f := range t.Findings {
			t.Findings[i].Fix = f.Change.Render(place)
			merged = mergeInto(merged, placedChange{f.Change.Essentials(), place})
		}
	}
	for _, m := range merged {
		c.fixes = append(c.fixes, m.Render(m.place))
	}
	return c
}

// mergeInto adds c to the first of the changes that can take it with nothing lost.
func mergeInto(merged []placedChange, c placedChange) []placedChange {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	for i, m := range merged {
		bothAlterLimits := m.AltersLimit() && c.AltersLimit()
		if bothAlterLimits && (m.OnParent != c.OnParent || m.place != c.place) || differ(m.Code, c.Code) {
			continue
		}
		merged[i].Change = Merge(m.Change, c.Change)
		if c.Advice != "" && !strings.Contains(merged[i].Advice, c.Advice) {
			merged[i].Advice += "; " + c.Advice
		}
		if c.AltersLimit() {
			merged[i].place = c.place
		}
		return merged
	}
	return append(merged, c)
}
