package doctor

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/settings"
)

// Merge returns one change that replaces several, such as those of a
// workload's pods. Where they differ:
//
//   - setting a variable beats removing it;
//   - the lowest GOMAXPROCS, GOMEMLIMIT and GOGC win, since a value that is too high does more harm;
//   - but a GOMEMLIMIT that comes with a higher memory limit beats one for the old limit;
//   - the highest limit wins, and a parent's limit goes before the process's own,
//     which cannot usefully rise above it;
//   - otherwise the first wins.
func Merge(changes ...Change) Change {
	var m Change
	m.OnParent = slices.ContainsFunc(changes, func(c Change) bool { return c.OnParent && c.AltersLimit() })
	raisesBoth := func(c Change) bool { return c.MemoryLimit > 0 && c.Set["GOMEMLIMIT"] != "" }
	anyRaisesBoth := slices.ContainsFunc(changes, raisesBoth)
	for _, c := range changes {
		for name, value := range c.Set {
			if name == "GOMEMLIMIT" && anyRaisesBoth && !raisesBoth(c) {
				continue
			}
			if m.Set == nil {
				m.Set = map[string]string{}
			}
			if earlier, ok := m.Set[name]; !ok || isLower(name, value, earlier) {
				m.Set[name] = value
			}
		}
		m.Unset, m.Restart = append(m.Unset, c.Unset...), m.Restart || c.Restart
		if c.OnParent == m.OnParent {
			m.CPULimit, m.MemoryLimit = max(m.CPULimit, c.CPULimit), max(m.MemoryLimit, c.MemoryLimit)
		}
		m.Code, m.Advice = cmp.Or(m.Code, c.Code), cmp.Or(m.Advice, c.Advice)
	}
	for name := range m.Set {
		m.Unset = slices.DeleteFunc(m.Unset, func(unset string) bool { return unset == name })
	}
	if m.MemoryLimit > 0 { // a service that is short of memory gets no more garbage
		delete(m.Set, "GOGC")
		delete(m.Set, settings.HeapBudgetVariable)
	}
	m.Unset = slices.Compact(slices.Sorted(slices.Values(m.Unset)))
	return m
}

func isLower(name, a, b string) bool {
	if name != "GOMAXPROCS" && name != "GOMEMLIMIT" && name != "GOGC" {
		return false
	}
	// One parser serves all, since a number is a GOMEMLIMIT without a unit.
	x, okA := goruntime.ParseGOMEMLIMIT(a)
	y, okB := goruntime.ParseGOMEMLIMIT(b)
	return okA && (!okB || x < y)
}

// reconcile makes the changes for one container agree, so that they can be applied in
// any order. Each variable gets the value that [Merge] gives it, and each limit the
// highest value that any change asks for.
func reconcile(changes ...*Change) {
	var all []Change
	limits := map[bool]Change{} // by OnParent
	for _, c := range changes {
		all = append(all, *c)
		limits[c.OnParent] = Merge(limits[c.OnParent], *c)
	}
	agreed := Merge(all...).Set
	for _, c := range changes {
		if c.CPULimit > 0 {
			c.CPULimit = limits[c.OnParent].CPULimit
		}
		if c.MemoryLimit > 0 {
			c.MemoryLimit = limits[c.OnParent].MemoryLimit
		}
		for name, value := range agreed {
			own, sets := c.Set[name]
			if sets && own != value || slices.Contains(c.Unset, name) {
				c.forceVariable(name, value)
			}
		}
	}
}

func (c *Change) forceVariable(name, value string) {
	set := map[string]string{}
	maps.Copy(set, c.Set)
	set[name] = value
	c.Set, c.Advice = set, "this value was chosen to agree with the fixes for the other findings"
	c.Unset = slices.DeleteFunc(slices.Clone(c.Unset), func(unset string) bool { return unset == name })
	if len(c.Unset) == 0 {
		c.Unset = nil
	}
}
