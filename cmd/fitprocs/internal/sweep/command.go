package sweep

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/fitprocs/internal/lazy"
)

// redacted stands in saved text for a secret.
const redacted = "REDACTED"

var (
	// As in url.Parse, the password runs to the last @ before the path.
	urlPassword = lazy.Regexp(`(://[^/?#\s:]*:)[^/?#\s]*@`)
	// The same, in a --url typed without its scheme.
	barePassword = lazy.Regexp(`^(\s*[^/?#\s:]*:)[^/?#\s]*@`)
	// A header for curl, wrk, hey or the like, within a shell command.
	toolHeader = lazy.Regexp(`((?:^|\s)(?:-H|--?header)[ =]*)(?:('[\w-]+:)[^']*(')|("[\w-]+:)(?:[^"\\]|\\.)*(")|([\w-]+:)\S+)`)
)

// redact removes URL passwords and header values from text that will be saved.
func redact(text string) string {
	text = urlPassword().ReplaceAllString(text, "${1}"+redacted+"@")
	return toolHeader().ReplaceAllString(text, "${1}${2}${4}${6}"+redacted+"${3}${5}")
}

// redactAll redacts the words of a command.
func redactAll(words []string) []string {
	var clean []string
	for i, w := range words {
		if i > 0 && (words[i-1] == "-H" || words[i-1] == "--header") && strings.Contains(w, ":") {
			w = redactHeader(w)
		}
		clean = append(clean, redact(w))
	}
	return clean
}

func redactHeader(line string) string {
	name, _, _ := strings.Cut(line, ":")
	return name + ": " + redacted
}

// command returns the shell command that repeats the sweep into a new directory.
func (s *setup) command(seed int64) string {
	words := []string{"fitprocs", "sweep"}
	s.flags.VisitAll(func(f *pflag.Flag) {
		if !f.Changed || f.Name == "out" || f.Name == "resume" || f.Name == "seed" {
			return
		}
		values := []string{f.Value.String()}
		if list, ok := f.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			words = append(words, flagWords(f, value)...)
		}
	})
	words = append(words, "--seed", fmt.Sprint(seed))
	if len(s.program) > 0 {
		words = append(append(words, "--"), s.program...)
	}
	words = redactAll(words)
	for i, w := range words {
		words[i] = cli.ShellQuote(w)
	}
	return strings.Join(words, " ")
}

func flagWords(f *pflag.Flag, value string) []string {
	flag := "--" + f.Name
	switch {
	case f.Name == "url" || f.Name == "ready-url":
		value = barePassword().ReplaceAllString(value, "${1}"+redacted+"@")
	case f.NoOptDefVal == value && value != "":
		return []string{flag}
	case f.NoOptDefVal != "":
		return []string{flag + "=" + value}
	}
	return []string{flag, value}
}
