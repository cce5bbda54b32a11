package fix

import (
	"reflect"
	"testing"
)

func set(name, value string) Change { return Change{Set: map[string]string{name: value}} }

func TestMerge(t *testing.T) {
	unset := Change{Unset: []string{"GOMAXPROCS"}}
	for name, c := range map[string]struct{ a, b, want Change }{
		"nothing":               {},
		"setting beats removal": {unset, set("GOMAXPROCS", "1"), set("GOMAXPROCS", "1")},
		"one removal":           {unset, unset, unset},
		"fewer threads":         {set("GOMAXPROCS", "10"), set("GOMAXPROCS", "9"), set("GOMAXPROCS", "9")},
		"less memory":           {set("GOMEMLIMIT", "1GiB"), set("GOMEMLIMIT", "900MiB"), set("GOMEMLIMIT", "900MiB")},
		"the higher limits":     {Change{CPULimit: 2}, Change{CPULimit: 1, MemoryLimit: 5}, Change{CPULimit: 2, MemoryLimit: 5}},
		"the parent's limit":    {Change{CPULimit: 4}, Change{CPULimit: 2, OnParent: true}, Change{CPULimit: 2, OnParent: true}},
	} {
		for _, got := range []Change{Merge(c.a, c.b), Merge(c.b, c.a)} {
			if !reflect.DeepEqual(got, c.want) {
				t.Errorf("%s: got %+v, want %+v", name, got, c.want)
			}
		}
	}
}
