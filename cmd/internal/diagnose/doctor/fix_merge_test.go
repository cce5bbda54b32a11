package doctor

import (
	"reflect"
	"testing"
)

func setting(name, value string) Change { return Change{Set: map[string]string{name: value}} }

func TestMerge(t *testing.T) {
	unset := Change{Unset: []string{"GOMAXPROCS"}}
	for name, c := range map[string]struct{ a, b, want Change }{
		"nothing":               {},
		"setting beats removal": {unset, setting("GOMAXPROCS", "1"), setting("GOMAXPROCS", "1")},
		"one removal":           {unset, unset, unset},
		"fewer threads":         {setting("GOMAXPROCS", "10"), setting("GOMAXPROCS", "9"), setting("GOMAXPROCS", "9")},
		"less memory":           {setting("GOMEMLIMIT", "1GiB"), setting("GOMEMLIMIT", "900MiB"), setting("GOMEMLIMIT", "900MiB")},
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
