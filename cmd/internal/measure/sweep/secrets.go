package sweep

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/results"
)

// Redacted replaces a secret in saved text.
const Redacted = "REDACTED"

// minSecret keeps a value such as "1" or "true" from being cut out of all other text.
const minSecret = 6

// secretName matches the name of a variable, a flag, a header or a parameter that
// holds a secret. The short words must stand on their own, so that "author" is none.
const secretName = `(?i:[\w.-]*(?:token|secret|passw|passphrase|credential|apikey|authorization|cookie|signature)[\w.-]*` +
	`|(?:[\w.-]*[_.-])?(?:key|pass|pwd|pat|dsn|sig|auth)(?:[_.-][\w.-]*)?)`

// shellValue matches a word of a shell, but for one that only names a variable.
const shellValue = `(?:'[^']*'|"[^"$][^"]*"|[^\s'"$&;][^\s&;]*)`

var (
	isSecretName = regexp.MustCompile(`^-*` + secretName + `$`)
	// runtimeSetting matches the variables that are what a sweep is about.
	runtimeSetting = regexp.MustCompile(`^(GOGC|GOMEMLIMIT|GODEBUG|FITPROCS_\w+)=`)
)

// secretPatterns each match a secret, after a first group that is kept.
var secretPatterns = []*regexp.Regexp{
	// As in url.Parse, a password runs to the last @ before the path. A lone user name may be a token.
	regexp.MustCompile(`(://[^/?#\s:]*:)[^/?#\s]*(@)`),
	regexp.MustCompile(`(://)[^/?#\s:@]+(@)`),
	regexp.MustCompile(`(\w:)[^\s/]+(@(?:tcp|unix)\()`),
	// NAME=value, --name value, and curl's cookies.
	regexp.MustCompile(`((?:^|[\s?&,:;=("'])-*` + secretName + `=|(?:^|\s)--?` + secretName + ` +|\s-b +\w+=)` + shellValue),
	regexp.MustCompile(`((?:^|\s)(?:-u|--user)[ =]+["']?[\w.@-]+:)[^\s"'$]+`),
	// A header or a member of a JSON object, however it is quoted.
	regexp.MustCompile(`((?:^|[\s"'{,]|\\n)` + secretName + `(?:\\?["']: *\\?["']|: +))[^\s"'\\$/][^"'\\\n]*`),
	regexp.MustCompile(`(\bBearer +)[\w.~+/=-]+`),
	// Any header for curl, wrk, hey or the like.
	regexp.MustCompile(`((?:^|\s)(?:-[a-z]*H|--?[a-z-]*header)[ =]*'[\w-]+:)[^']*`),
	regexp.MustCompile(`((?:^|\s)(?:-[a-z]*H|--?[a-z-]*header)[ =]*"[\w-]+:)(?:[^"\\]|\\.)*`),
	regexp.MustCompile(`((?:^|\s)(?:-[a-z]*H|--?[a-z-]*header)[ =]*[\w-]+:)(?:\\ |\S)+`),
}

// IsSecretName reports whether a variable's name suggests that it holds a secret.
func IsSecretName(name string) bool { return isSecretName.MatchString(name) }

// Redact removes from text the sweep's secrets, and what looks like one.
func (s Spec) Redact(text string) string {
	// The longest go first, since one may hold another.
	for _, secret := range slices.SortedFunc(slices.Values(s.Secrets), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		if len(secret) >= minSecret {
			text = strings.ReplaceAll(text, secret, Redacted)
		}
	}
	for _, pattern := range secretPatterns {
		text = pattern.ReplaceAllString(text, "${1}"+Redacted+"${2}")
	}
	return text
}

// RedactWords is Redact for the words of a command, or the entries of an environment.
func (s Spec) RedactWords(words []string) []string {
	var clean []string
	previous := ""
	for _, word := range words {
		header, _, isHeader := strings.Cut(word, ":")
		name, _, assigns := strings.Cut(word, "=")
		switch {
		case isHeader && (previous == "-H" || previous == "--header"):
			clean = append(clean, header+": "+Redacted)
		case previous == "--header-env": // its value only names a variable
			clean = append(clean, word)
		case assigns && IsSecretName(name):
			clean = append(clean, name+"="+Redacted)
		case strings.HasPrefix(previous, "-") && IsSecretName(previous) && !strings.HasPrefix(word, "-"):
			clean = append(clean, Redacted)
		default:
			clean = append(clean, s.Redact(word))
		}
		previous = word
	}
	return clean
}

func (s Spec) redactPlan(p results.Plan) results.Plan {
	p.Program, p.Env = s.RedactWords(p.Program), s.RedactWords(p.Env)
	p.LoadCommand, p.BeforeRun = s.Redact(p.LoadCommand), s.Redact(p.BeforeRun)
	p.Candidates, p.Requests = slices.Clone(p.Candidates), slices.Clone(p.Requests)
	for i := range p.Candidates {
		c := &p.Candidates[i]
		c.Name, c.Setting, c.Env = strings.ToValidUTF8(c.Name, "?"), strings.ToValidUTF8(c.Setting, "?"), s.RedactWords(c.Env)
	}
	for i := range p.Requests {
		p.Requests[i].URL = s.Redact(p.Requests[i].URL)
	}
	return p
}
