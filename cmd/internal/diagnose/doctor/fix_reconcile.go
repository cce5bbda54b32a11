package doctor

import (
	"maps"
	"slices"
)

// Reconcile makes the changes for one container agree, so that they can be applied in
// any order. Each variable gets the value that [Merge] gives it, and each limit the
// highest value that any change asks for.
func Reconcile(changes ...*Change) {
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
