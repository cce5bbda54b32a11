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

// command returns the words of the command that repeats the sweep into a new directory.
func (s *parser) command(seed int64) []string {
	words := slices.Clone(s.subject.Words)
	s.flags.VisitAll(func(f *pflag.Flag) {
		if !f.Changed || f.Name == "out" || f.Name == "resume" || f.Name == "seed" {
			return
		}
		for _, value := range valuesOf(f) {
			words = append(words, flagWords(f, value)...)
		}
	})
	words = append(words, "--seed", fmt.Sprint(seed))
	if len(s.subject.Args) > 0 {
		words = append(append(words, "--"), s.subject.Args...)
	}
	return words
}

func valuesOf(f *pflag.Flag) []string {
	switch list := f.Value.(type) {
	case pflag.SliceValue:
		return list.GetSlice()
	case *repeated:
		return *list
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
func (s *parser) checkNoRedacted() error {
	words := slices.Clone(s.subject.Args)
	s.flags.VisitAll(func(f *pflag.Flag) { words = append(words, valuesOf(f)...) })
	if i := slices.IndexFunc(words, func(word string) bool { return strings.Contains(word, sweep.Redacted) }); i >= 0 {
		return fmt.Errorf("a secret in %.60q was not saved; put it back in place of %s", s.Spec.Redact(words[i]), sweep.Redacted)
	}
	return nil
}
