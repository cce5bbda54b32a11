package doctor

import (
	"fmt"
	"math"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/fix"
	"github.com/fitprocs/fitprocs/internal/quantity"
)

// A fix is one line: what to paste, then any advice as a comment. Outside text
// in it is quoted for the shell.

const autoImport = `import _ "github.com/fitprocs/fitprocs/auto"`

func (p *Process) execCommand() string { return "fitprocs exec -- " + cli.ShellQuote(p.Program) }

func (p *Process) procsFix(n int) string {
	switch p.GOMAXPROCS.SetBy {
	case ByProgram:
		return fmt.Sprintf("runtime.GOMAXPROCS(%d) // the program sets it, which beats the variable: correct that call or its flag, or remove it", n)
	case ByFitprocs, ByExec, ByAutomaxprocs:
		return fmt.Sprintf("GOMAXPROCS=%d  # it was set once, at the start; to follow the quota, %s", n, autoImport)
	case ByEnv:
		return fmt.Sprintf("GOMAXPROCS=%d  # or remove the variable, and start it with: %s", n, p.execCommand())
	}
	return fmt.Sprintf("GOMAXPROCS=%d  # or start it with: %s", n, p.execCommand())
}

func (p *Process) memoryFix() string {
	bytes := defaultMemoryLimit(p.Memory.Bytes)
	mebibytes := max(1, bytes>>20)
	if p.GOMEMLIMIT.SetBy == ByProgram {
		return fmt.Sprintf("debug.SetMemoryLimit(%d << 20) // the program sets it, which beats the variable", mebibytes)
	}
	return fmt.Sprintf("GOMEMLIMIT=%dMiB  # 90%% of the limit; less if other processes share it", mebibytes)
}

// quotaFix proposes half as much again. A throttled process does not show how
// much it wants, so that is a first step.
func (p *Process) largerQuota() float64 {
	cores := math.Ceil(p.CPU.Cores*15-1e-9) / 10
	if p.quotaBinds() && p.CPUs > 0 {
		cores = min(cores, float64(p.CPUs))
	}
	return cores
}

// change gives a finding's fix as data.
func (p *Process) change(f *Finding) fix.Change {
	action, advice, _ := strings.Cut(f.Fix, "  # ")
	name, value, _ := strings.Cut(action, "=")
	switch {
	case f.Fix == p.quotaFix():
		return fix.Change{CPULimit: p.largerQuota(), OnParent: p.CPU.OnParent, Advice: advice}
	case action == "unset GOMAXPROCS":
		return fix.Change{Unset: []string{"GOMAXPROCS"}, Advice: advice}
	case name == "GOMAXPROCS" || name == "GOMEMLIMIT" || name == "GODEBUG":
		return fix.Change{Set: map[string]string{name: value}, Advice: advice}
	}
	return fix.Change{Code: action, Advice: advice}
}

func (p *Process) quotaFix() string {
	cores := p.largerQuota()
	number := quantity.FormatNumber(cores)
	const advice = "  # a first step; then look again"
	switch inDocker := strings.Contains(p.facts.quotaGroup, "docker"); {
	case p.Pod != "" && !p.CPU.OnParent:
		return fmt.Sprintf(`kubectl -n %s patch pod %s --subresource resize -p '{"spec":{"containers":[{"name":"%s","resources":{"limits":{"cpu":"%s"}}}]}}'%s`,
			p.Namespace, p.Pod, p.Container, number, advice)
	case p.PodUID != "":
		return fmt.Sprintf(`resources: {limits: {cpu: "%s"}}%s`, number, advice)
	case p.ContainerID != "" && inDocker && !p.CPU.OnParent:
		return fmt.Sprintf("docker update --cpus %s %s%s", number, p.ShortID(), advice)
	case p.Unit != "" && strings.HasSuffix(p.facts.quotaGroup, "/"+p.Unit):
		return fmt.Sprintf("systemctl set-property -- %s CPUQuota=%.0f%%%s", cli.ShellQuote(p.Unit), cores*100, advice)
	}
	return fmt.Sprintf("echo %.0f > %s%s", cores*float64(p.facts.period.Microseconds()), cli.ShellQuote(p.CPU.Source), advice)
}
