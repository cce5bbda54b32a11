package flags

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
)

var (
	variableName    = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	trailingComment = regexp.MustCompile(`\s+#.*`)
)

func (p *Parser) readEnvironment() error {
	for _, path := range p.envFiles {
		text, err := cli.ReadText(path)
		if err != nil {
			return fmt.Errorf("--env-file: %w", err)
		}
		entries, err := parseEnvFile(text, os.LookupEnv)
		if err != nil {
			return fmt.Errorf("--env-file %s: %w", path, err)
		}
		p.Spec.SecretEnv = append(p.Spec.SecretEnv, entries...)
		for _, entry := range entries {
			p.noteIfSecret(entry)
		}
	}
	for i, entry := range p.env {
		name, _, hasValue := strings.Cut(entry, "=")
		own, isSet := os.LookupEnv(name)
		switch {
		case !variableName.MatchString(name):
			return fmt.Errorf("--env number %d must be KEY=value, or KEY alone", i+1)
		case name == "GOMAXPROCS":
			return errors.New("--env sets GOMAXPROCS, which belongs in --procs")
		case hasValue:
			p.Spec.Env = append(p.Spec.Env, entry)
			p.noteIfSecret(entry)
		case !isSet:
			return fmt.Errorf("--env %s passes on your own variable, which is not set; export it (sudo drops variables unless it is given --preserve-env=%[1]s)", name)
		default:
			p.Spec.SecretEnv, p.Spec.Secrets = append(p.Spec.SecretEnv, name+"="+own), append(p.Spec.Secrets, own)
		}
	}
	// A load command, or the program itself, may repeat what it inherits.
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, "PWD=") {
			p.noteIfSecret(entry)
		}
	}
	return nil
}

func (p *Parser) noteIfSecret(entry string) {
	if name, value, _ := strings.Cut(entry, "="); sweep.IsSecretName(name) {
		p.Spec.Secrets = append(p.Spec.Secrets, value)
	}
}

// parseEnvFile reads Docker's format, in which a $ is just a character, unlike in
// the dotenv libraries. It also takes a shell's export, quotes and comments. Its errors
// never quote a line, which may hold a secret.
func parseEnvFile(text string, own func(string) (string, bool)) (entries []string, err error) {
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		switch {
		case !variableName.MatchString(name) || strings.ContainsRune(value, 0):
			return nil, fmt.Errorf("line %d is not KEY=value, with a KEY of letters, digits and underscores", i+1)
		case name == "GOMAXPROCS":
			return nil, fmt.Errorf("line %d sets GOMAXPROCS, which belongs in --procs", i+1)
		case !hasValue:
			value, hasValue = own(name)
			if !hasValue {
				continue // as Docker does
			}
		case value != "" && strings.ContainsRune(`"'`, rune(value[0])):
			end := strings.LastIndexByte(value, value[0])
			if rest := strings.TrimSpace(value[end+1:]); end == 0 || rest != "" && rest[0] != '#' {
				return nil, fmt.Errorf("the value on line %d opens a quote and does not end with it; pass a value of several lines with --env %s", i+1, name)
			}
			value = value[1:end]
		default:
			value = trailingComment.ReplaceAllString(value, "")
		}
		entries = append(entries, name+"="+value)
	}
	return entries, nil
}
