package flags

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
)

// barePassword matches the password in a URL that was typed without its scheme.
var barePassword = regexp.MustCompile(`^(\s*[^/?#\s:]*:)[^/?#\s]*@`)

// command returns a function for the words that repeat the sweep into a new directory.
func (p *Parser) command() func(seed int64) []string {
	words := slices.Clone(p.subject.Words)
	p.flags.VisitAll(func(f *pflag.Flag) {
		if !f.Changed || f.Name == "out" || f.Name == "resume" || f.Name == "seed" {
			return
		}
		for _, value := range valuesOf(f) {
			words = append(words, flagWords(f, value)...)
		}
	})
	var program []string
	if len(p.subject.Args) > 0 {
		program = append([]string{"--"}, p.subject.Args...)
	}
	return func(seed int64) []string { return slices.Concat(words, []string{"--seed", fmt.Sprint(seed)}, program) }
}

func valuesOf(f *pflag.Flag) []string {
	if list, ok := f.Value.(pflag.SliceValue); ok {
		return list.GetSlice()
	}
	return []string{f.Value.String()}
}

func flagWords(f *pflag.Flag, value string) []string {
	flag := "--" + f.Name
	switch {
	case f.Name == "url" || f.Name == "ready-url":
		value = barePassword.ReplaceAllString(value, "${1}"+sweep.Redacted+"@")
	case f.NoOptDefVal == value && value != "":
		return []string{flag}
	case f.NoOptDefVal != "":
		return []string{flag + "=" + value}
	}
	return []string{flag, value}
}

// checkNoRedacted refuses a command that was copied from a report and still has
// REDACTED in place of a secret.
func (p *Parser) checkNoRedacted() error {
	words := slices.Clone(p.subject.Args)
	p.flags.VisitAll(func(f *pflag.Flag) { words = append(words, valuesOf(f)...) })
	if i := slices.IndexFunc(words, func(word string) bool { return strings.Contains(word, sweep.Redacted) }); i >= 0 {
		return fmt.Errorf("a secret in %.60q was not saved; put it back in place of %s", p.Spec.Redact(words[i]), sweep.Redacted)
	}
	return nil
}
