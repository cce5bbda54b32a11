package settings

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fitprocs/fitprocs/internal/owner"
)

func environ(entries ...string) Env { return EnvOf(entries) }

// resolve leaves out the fields that repeat the user's text.
func resolve(c Code, entries ...string) (Settings, Problems) {
	s, p := Resolve(Defaults(), c, environ(entries...))
	s.MemoryRatioText, s.MemoryReserveText = "", ""
	return s, p
}

var settingCases = []struct {
	name      string
	want      func(*Settings)
	good, bad []string
}{
	{"MODE", func(s *Settings) { s.Mode = Adaptive }, []string{"adaptive", " ADAPTIVE\r\n", `"adaptive"`}, []string{"fast", "of"}},
	{"ROUND", func(s *Settings) { s.Round = Nearest }, []string{"nearest", "Nearest "}, []string{"floor"}},
	{"MIN", func(s *Settings) { s.Min = 2 }, []string{"2", " 2 ", "'2'"}, []string{"-1", "1.5", "two", "99999999"}},
	{"MAX", func(s *Settings) { s.Max = 4 }, []string{"4"}, []string{"-4", "500m"}},
	{"MAX", func(*Settings) {}, []string{"", "  ", `""`}, nil},
	{"GROW", func(*Settings) {}, []string{"on", "True", "yes", "1"}, []string{"maybe"}},
	{"OVERRIDE", func(s *Settings) { s.Override.Environment = true }, []string{"env", "ENV"}, []string{"true", "env,none", ","}},
	{"OVERRIDE", func(s *Settings) { s.Override.Program = true }, []string{"program"}, nil},
	{"OVERRIDE", func(s *Settings) { s.Override = owner.Override{Environment: true, Program: true} }, []string{"env,program", "program, env"}, []string{"both"}},
	{"CPU_RESERVE", func(s *Settings) { s.CPUReserve = 0.5 }, []string{"0.5", "500m", " 500M "}, []string{"-1", "half", "0,5"}},
	{"CPU_LIMIT", func(s *Settings) { s.CPULimit.Value = 1.5 }, []string{"1.5", "1500m"}, []string{"NaN", "2Gi", "/cpu:1Mi", "/cpu:0"}},
	{"CPU_LIMIT", func(s *Settings) { s.CPULimit.File = File{"/pod/cpu", 0.001} }, []string{"/pod/cpu:1m", "/pod/cpu: 1m"}, nil},
	{"CPU_REQUEST", func(s *Settings) { s.CPURequest.Value = 0.25 }, []string{"250m", "0.25"}, []string{"some"}},
	{"CPU_REQUEST", func(s *Settings) { s.CPURequest.File.Path = "/etc/Pod Info/cpu" }, []string{" /etc/Pod Info/cpu "}, nil},
	{"CPU_REQUEST", func(s *Settings) { s.CPURequest.File.Path = `C:\pod\a:1\cpu` }, []string{`C:\pod\a:1\cpu`}, nil},
	{"REQUEST_FACTOR", func(s *Settings) { s.RequestFactor = 1.5 }, []string{"1.5"}, []string{"0", "x2"}},
	{"MEMORY_LIMIT", func(s *Settings) { s.MemoryLimit.Value = 512 << 20 }, []string{"512Mi", "512MiB", "512mi", "0.5Gi", "536870912"}, []string{"512", "lots", "1.5", "/memory:1m"}},
	{"MEMORY_LIMIT", func(s *Settings) { s.MemoryLimit.Value = 512e6 }, []string{"512M", "512m", "512 MB"}, nil},
	{"MEMORY_LIMIT", func(s *Settings) { s.MemoryLimit.File = File{"/pod/memory", 1 << 20} }, []string{"/pod/memory:1Mi"}, nil},
	{"MEMORY_RATIO", func(s *Settings) { s.MemoryRatio, s.MemoryRatioIsStated = 0.8, true }, []string{"0.8", "80%", " 80 % "}, []string{"80", "120%"}},
	{"MEMORY_RESERVE", func(s *Settings) { s.MemoryReserve = 64 << 20 }, []string{"64Mi"}, []string{"10%", "128"}},
	{"MEMORY_RESERVE", func(*Settings) {}, []string{"0Mi"}, nil},
	{"HEAP_BUDGET", func(s *Settings) { s.HeapBudget.Ratio = 0.25 }, []string{"25%", "0.25"}, []string{"25", "150%", "big"}},
	{"HEAP_BUDGET", func(s *Settings) { s.HeapBudget.Default = true }, []string{"on", "True", "1"}, nil},
	{"HEAP_BUDGET", func(s *Settings) { s.HeapBudget.Bytes = 128 << 20 }, []string{"128Mi", "134217728"}, nil},
	{"INTERVAL", func(s *Settings) { s.Interval = 1500 * time.Millisecond }, []string{"1.5s", "1500MS", "1.5 s"}, []string{"5", "0", "-1s", "1us", "2562047h"}},
	{"LOG", func(s *Settings) { s.Log = LogWarn }, []string{"WARN"}, []string{"loud"}},
	{"LOG_FORMAT", func(s *Settings) { s.LogJSON = true }, []string{"json", "JSON"}, []string{"logfmt"}},
}

func TestSpellings(t *testing.T) {
	for _, c := range settingCases {
		name, want := "FITPROCS_"+c.name, Defaults()
		c.want(&want)
		for _, text := range c.good {
			if got, p := resolve(Code{}, name+"="+text); got != want || p.Warnings != nil {
				t.Errorf("%s=%q: %+v, %v", name, text, got, p.Warnings)
			}
		}
		for _, text := range c.bad {
			got, p := resolve(Code{}, name+"="+text)
			if got != Defaults() || len(p.Errors) != 1 || !strings.HasPrefix(p.Errors[0].Error(), `bad `+name+`="`+text+`": want `) {
				t.Errorf("%s=%q: %+v, %v", name, text, got, p.Warnings)
			}
		}
	}
}

func TestEverySwitchTakesEverySpellingOfOff(t *testing.T) {
	allOn := Code{
		Mode: "adaptive", Override: "env,program", Min: 2, Max: 4, CPULimit: 1, CPURequest: 1, CPUReserve: 1,
		CPULimitFile: "/a", MemoryLimit: 1e9, MemoryReserve: 1e8, MemoryRatio: 0.5, HeapBudget: 1e8,
	}
	for name, turnOff := range map[string]func(*Settings){
		"MODE": func(s *Settings) { s.Mode = Off }, "GROW": func(s *Settings) { s.NoGrow = true },
		"MIN": func(s *Settings) { s.Min = 1 }, "MAX": func(s *Settings) { s.Max = 0 },
		"OVERRIDE": func(s *Settings) { s.Override = owner.Override{} }, "LOG": func(s *Settings) { s.Log = LogOff },
		"CPU_LIMIT": func(s *Settings) { s.CPULimit = Amount{} }, "CPU_REQUEST": func(s *Settings) { s.CPURequest = Amount{} },
		"CPU_RESERVE": func(s *Settings) { s.CPUReserve = 0 }, "MEMORY_LIMIT": func(s *Settings) { s.MemoryLimit = Amount{} },
		"HEAP_BUDGET":  func(s *Settings) { s.HeapBudget = HeapBudget{} },
		"MEMORY_RATIO": func(s *Settings) { s.MemoryRatio = MemoryOff }, "MEMORY_RESERVE": func(s *Settings) { s.MemoryReserve = 0 },
	} {
		want, _ := resolve(allOn)
		turnOff(&want)
		for _, text := range []string{"off", "OFF", "false", "False", "no", "n", "0", "0.0", "0%", "none", "disable", "disabled", ` "off" `, "'false'\r"} {
			if got, p := resolve(allOn, "FITPROCS_"+name+"="+text); got != want || p.Warnings != nil {
				t.Errorf("FITPROCS_%s=%q: %+v, %v", name, text, got, p.Warnings)
			}
		}
	}
}

func TestVariablesOverrideFields(t *testing.T) {
	code := Code{Max: 4, CPURequestFile: "/cpu"}
	for value, want := range map[string]int{"8": 8, "none": 0, "bad": 4, "": 4} {
		if got, _ := resolve(code, "FITPROCS_MAX="+value); got.Max != want {
			t.Errorf("FITPROCS_MAX=%q over 4 gives %d", value, got.Max)
		}
	}
	if got, _ := resolve(code, "FITPROCS_CPU_REQUEST=2"); got.CPURequest != (Amount{Value: 2}) {
		t.Errorf("%+v", got)
	}
	if got, p := resolve(code, "FITPROCS_MIN=5"); got.Min != 1 || len(p.Errors) != 1 {
		t.Errorf("a minimum above the maximum: %+v, %v", got, p.Errors)
	}
}

func TestBadFieldsAreDropped(t *testing.T) {
	got, p := resolve(Code{Mode: "fast", Min: -1, CPULimit: math.NaN(), MemoryRatio: 90, MemoryReserve: -1, Interval: 5})
	if got != Defaults() || len(p.Errors) != 6 || p.Errors[0].Name != "Config.Mode" {
		t.Errorf("%+v, %v", got, p.Errors)
	}
}

func TestAFieldOfBytesNeedsNoUnit(t *testing.T) {
	if got, p := resolve(Code{MemoryReserve: 512 << 10}); got.MemoryReserve != 512<<10 || p.Errors != nil {
		t.Errorf("%+v, %v", got, p.Errors)
	}
	_, p := resolve(Code{MemoryLimit: 512, HeapBudget: 128})
	if text := strings.Join(p.Warnings, ""); strings.Count(text, "want a number of bytes from 1000000 up") != 2 {
		t.Error(text)
	}
}

func TestUnknownVariablesAreWarnedOf(t *testing.T) {
	_, p := resolve(Code{}, "FITPROCS_MOD=secret", "fitprocs_mode=off", "FITPROCS_EXEC=x", "FITPROCS_MAX=2", "HOME=/",
		"FITPROCS_SERVICE_HOST=h", "FITPROCS_SERVICE_PORT_METRICS=9", "FITPROCS_PORT=tcp://h:9", "FITPROCS_METRICS_PORT_9_TCP_ADDR=h")
	want := []string{
		`the variable "FITPROCS_MOD" is ignored, because fitprocs has no such setting; check its spelling`,
		`the variable "fitprocs_mode" is ignored, because fitprocs has no such setting; check its spelling`,
	}
	if !slices.Equal(p.Warnings, want) || p.Errors != nil {
		t.Errorf("%q, %v", p.Warnings, p.Errors)
	}
}

// No value of any variable may give settings outside their bounds.
func FuzzSettings(f *testing.F) {
	for i, c := range settingCases {
		for _, text := range append(c.good, c.bad...) {
			f.Add(uint(i), text)
		}
	}
	f.Fuzz(func(t *testing.T, which uint, text string) {
		s, _ := resolve(Code{}, "FITPROCS_"+settingCases[which%uint(len(settingCases))].name+"="+text)
		isAmount := func(n float64) bool { return n >= 0 && !math.IsInf(n, 0) }
		if s.Min < 1 || s.Max < 0 || s.Interval < 10*time.Millisecond || s.MemoryRatio > 1 || s.MemoryRatio <= 0 && s.MemoryRatio != MemoryOff ||
			s.MemoryLimit.Value != 0 && s.MemoryLimit.Value < MinMemory || s.MemoryReserve < 0 ||
			!isAmount(s.CPULimit.Value) || !isAmount(s.CPURequest.Value) || !isAmount(s.CPUReserve) || !isAmount(s.CPULimit.File.Divisor) {
			t.Errorf("%+v", s)
		}
	})
}
