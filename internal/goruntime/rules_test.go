package goruntime

import "testing"

func TestVariablesAreReadAsGoReadsThem(t *testing.T) {
	for text, want := range map[string]int{"3": 3, "03": 3, "": 0, "0": 0, "-1": 0, "1.5": 0, "500m": 0, " 2": 0, "2147483648": 0} {
		if got, ok := ParseGOMAXPROCS(text); got != want || ok != (want > 0) {
			t.Errorf("GOMAXPROCS=%q: %d, %v", text, got, ok)
		}
	}
	for text, want := range map[string]int64{"off": NoMemoryLimit, "0": 0, "5B": 5, "2KiB": 2048, "1TiB": 1 << 40, "": -1, "1G": -1, "512Mi": -1, "1.5GiB": -1, "9999999TiB": -1} {
		if got, ok := ParseGOMEMLIMIT(text); ok != (want >= 0) || (ok && got != want) {
			t.Errorf("GOMEMLIMIT=%q: %d, %v", text, got, ok)
		}
	}
}

func TestToolchains(t *testing.T) {
	for version, want := range map[string]bool{
		"go1.21": false, "go1.22.12": false, "go1.23.11": false, "go1.23.12": true, "go1.24.5": false, "go1.24.6 X:boringcrypto": true,
		"go1.25rc3": true, "devel go1.28-abcdef": true,
	} {
		if toolchain, ok := ParseToolchain(version); !ok || toolchain.GrowsSafely() != want {
			t.Errorf("%s: %+v, %v", version, toolchain, ok)
		}
	}
	const oldGoLine = "containermaxprocs=0,updatemaxprocs=0"
	for _, c := range []struct{ got, want Runtime }{
		{Toolchain{Minor: 24}.Runtime("", "containermaxprocs=1"), Runtime{}},
		{Toolchain{Minor: 26}.Runtime("", ""), Runtime{true, true}},
		{Toolchain{Minor: 26}.Runtime(oldGoLine, ""), Runtime{}},
		{Toolchain{Minor: 26}.Runtime(oldGoLine, "x=1,containermaxprocs=1"), Runtime{ReadsQuota: true}},
	} {
		if c.got != c.want {
			t.Errorf("%+v, want %+v", c.got, c.want)
		}
	}
}
