package settings

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/fitprocs/fitprocs/internal/goruntime"
	"github.com/fitprocs/fitprocs/internal/mark"
	"github.com/fitprocs/fitprocs/internal/owner"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// Env is a process's environment.
type Env struct {
	Get func(name string) string
	// Entries lists it as NAME=VALUE, so that misspelt names can be found. It may be nil.
	Entries []string
	// Hostname may be nil, and the variable HOSTNAME then stands for it, as containers set that.
	Hostname func() (string, error)
}

// OwnEnv returns this process's environment.
func OwnEnv() Env { return Env{Get: os.Getenv, Entries: os.Environ(), Hostname: os.Hostname} }

// EnvOf returns the environment with those NAME=VALUE entries. As in Go, the first entry
// for a name counts.
func EnvOf(entries []string) Env {
	return Env{Entries: entries, Get: func(name string) string {
		for _, entry := range entries {
			if value, ok := strings.CutPrefix(entry, name+"="); ok {
				return value
			}
		}
		return ""
	}}
}

// resolver applies Config fields and environment variables to the settings. A bad value
// is recorded in Problems and changes nothing.
type resolver struct {
	env   Env
	known []string // names of the variables that are settings
	Problems
}

// Resolve returns defaults, overridden by what the code sets, overridden by the variables.
func Resolve(defaults Settings, c Code, env Env) (Settings, Problems) {
	s, r := defaults, &resolver{env: env, known: []string{mark.ExecVariable}}
	setting(r, &s.Mode, c.Mode, "Mode", "FITPROCS_MODE", offOr(Off, oneOf(Follow, Once, Adaptive, Observe, ObserveAdaptive, Off)))
	setting(r, &s.Round, c.Round, "Round", "FITPROCS_ROUND", oneOf(Up, Down, Nearest))
	setting(r, &s.Min, c.Min, "Min", "FITPROCS_MIN", offOr(1, parseProcs))
	setting(r, &s.Max, c.Max, "Max", "FITPROCS_MAX", offOr(0, parseProcs))
	s.NoGrow = s.NoGrow || c.NoGrow
	variable(r, &s.NoGrow, "FITPROCS_GROW", offOr(true, parseOn))
	setting(r, &s.Override, c.Override, "Override", OverrideVariable, offOr(owner.Override{}, parseOverride))
	setting(r, &s.CPUReserve, c.CPUReserve, "CPUReserve", CPUReserveVariable, offOr(0, quantity.ParseCPU))
	amount(r, &s.CPULimit, c.CPULimit, c.CPULimitFile, "CPULimit", CPULimitVariable, cpuUnit)
	amount(r, &s.CPURequest, c.CPURequest, c.CPURequestFile, "CPURequest", CPURequestVariable, cpuUnit)
	amount(r, &s.MemoryLimit, c.MemoryLimit, c.MemoryLimitFile, "MemoryLimit", MemoryLimitVariable, memoryUnit)
	setting(r, &s.RequestFactor, c.RequestFactor, "RequestFactor", "FITPROCS_REQUEST_FACTOR", parseFactor)
	r.memorySettings(&s, c)
	s.NoNetworkPolling = s.NoNetworkPolling || c.NoNetworkPolling
	variable(r, &s.NoNetworkPolling, "FITPROCS_NETWORK_POLLING", offOr(true, parseOn))
	setting(r, &s.Interval, c.Interval, "Interval", "FITPROCS_INTERVAL", parseInterval)
	variable(r, &s.Log, "FITPROCS_LOG", offOr(LogOff, parseLogLevel))
	variable(r, &s.LogJSON, "FITPROCS_LOG_FORMAT", parseLogFormat)
	var holdout float64
	variable(r, &holdout, HoldoutVariable, offOr(0, quantity.ParseRatio))
	r.applyHoldout(&s, holdout)
	if s.Max > 0 && s.Min > s.Max {
		r.Add("FITPROCS_MIN", strconv.Itoa(s.Min), fmt.Errorf("want no more than FITPROCS_MAX, which is %d", s.Max))
		s.Min = 1
	}

	s.GOMAXPROCS = goVariable(r, "GOMAXPROCS", goruntime.ParseGOMAXPROCS, "Go ignores any value that is not a whole number above 0")
	s.GOMEMLIMIT = goVariable(r, "GOMEMLIMIT", goruntime.ParseGOMEMLIMIT, "a Go program will not start unless the value is off, or a whole number of B, KiB, MiB, GiB or TiB")
	if gogc, ok := goruntime.ParseGOGC(env.Get("GOGC")); ok {
		s.GOGC = owner.Variable{Value: int64(gogc), Set: true}
	}
	s.OnECS = env.Get("ECS_CONTAINER_METADATA_URI_V4") != "" || env.Get("ECS_CONTAINER_METADATA_URI") != ""
	r.warnOfUnknownVariables()
	return s, r.Problems
}

// memorySettings applies the reserve, the ratio and the heap budget.
func (r *resolver) memorySettings(s *Settings, c Code) {
	s.MemoryReserveText, s.MemoryRatioText = fmt.Sprint(c.MemoryReserve), fmt.Sprint(c.MemoryRatio)
	field(r, &s.MemoryReserve, c.MemoryReserve, "MemoryReserve", bytesInCode(0))
	if variable(r, &s.MemoryReserve, MemoryReserveVariable, offOr(0, parseReserve)) {
		s.MemoryReserveText = r.env.Get(MemoryReserveVariable)
	}

	var ratio float64
	if c.MemoryRatio == MemoryOff {
		ratio, c.MemoryRatio = MemoryOff, 0
	}
	field(r, &ratio, c.MemoryRatio, "MemoryRatio", parseMemoryRatio)
	if variable(r, &ratio, MemoryRatioVariable, offOr(MemoryOff, parseMemoryRatio)) {
		s.MemoryRatioText = r.env.Get(MemoryRatioVariable)
	}
	if ratio != 0 {
		s.MemoryRatio, s.MemoryRatioIsStated = ratio, true
	}

	if c.HeapBudgetRatio == MemoryOff {
		s.HeapBudget, c.HeapBudgetRatio = HeapBudget{}, 0
	}
	field(r, &s.HeapBudget, c.HeapBudgetRatio, "HeapBudgetRatio", parseHeapRatio)
	field(r, &s.HeapBudget, c.HeapBudget, "HeapBudget", heapBytes(bytesInCode(MinMemory)))
	variable(r, &s.HeapBudget, HeapBudgetVariable, offOr(HeapBudget{}, parseHeapBudget))
}

// setting applies a Config field and then its variable.
func setting[T any, F comparable](r *resolver, value *T, inCode F, fieldName, variableName string, parse parser[T]) {
	field(r, value, inCode, fieldName, parse)
	variable(r, value, variableName, parse)
}

// field applies a value from code. It formats the value and parses it again, so that
// a field can share its variable's rules.
func field[T any, F comparable](r *resolver, value *T, inCode F, name string, parse parser[T]) {
	var zero F
	if inCode != zero {
		store(r, value, "Config."+name, fmt.Sprint(inCode), parse)
	}
}

func variable[T any](r *resolver, value *T, name string, parse parser[T]) (stored bool) {
	r.known = append(r.known, name)
	return store(r, value, name, r.env.Get(name), parse)
}

func store[T any](r *resolver, value *T, name, text string, parse parser[T]) (stored bool) {
	bare := unquote(text)
	if bare == "" {
		return false
	}
	parsed, err := parse(bare)
	if err != nil {
		r.Add(name, text, err)
		return false
	}
	*value = parsed
	return true
}

// amount applies two Config fields, a number and a file, and one variable that takes
// either.
func amount[F comparable](r *resolver, value *Amount, number F, file, fieldName, variableName string, u unit) {
	field(r, &value.Value, number, fieldName, u.parseField)
	field(r, &value.File, file, fieldName+"File", u.parseFile)
	variable(r, value, variableName, offOr(Amount{}, u.parseAmount))
}

func goVariable[T int | int64](r *resolver, name string, parse func(string) (T, bool), rule string) owner.Variable {
	text := r.env.Get(name)
	value, ok := parse(text)
	if !ok && text != "" {
		r.Warnf("%s=%.80q counts as unset: %s", name, text, rule)
	}
	return owner.Variable{Value: int64(value), Set: ok, FromExec: ok && mark.ExecSet(r.env.Get(mark.ExecVariable), name, text)}
}

func (r *resolver) warnOfUnknownVariables() {
	const prefix = "FITPROCS_"
	for _, entry := range r.env.Entries {
		name, value, _ := strings.Cut(entry, "=")
		if len(name) < len(prefix) || !strings.EqualFold(name[:len(prefix)], prefix) || isServiceLink(name, value) {
			continue
		}
		// On Windows, names ignore letter case, so a lower-case name is fine if looking it
		// up in upper case finds it.
		if upper := strings.ToUpper(name); !slices.Contains(r.known, upper) || name != upper && r.env.Get(upper) != value {
			r.Warnf("the variable %.80q is ignored, because fitprocs has no such setting; check its spelling", name)
		}
	}
}

// isServiceLink recognises the variables that Kubernetes gives every pod for a
// Service called fitprocs, such as FITPROCS_SERVICE_HOST and FITPROCS_PORT_9090_TCP.
func isServiceLink(name, value string) bool {
	return strings.HasSuffix(name, "_SERVICE_HOST") || strings.Contains(name, "_SERVICE_PORT") ||
		strings.Contains(name, "_PORT_") || strings.HasSuffix(name, "_PORT") && strings.Contains(value, "://")
}
