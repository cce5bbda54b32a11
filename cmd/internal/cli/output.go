package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"
)

// Schema is the "schema" field of every JSON document.
const Schema = 1

// Count returns n and the noun, in the plural unless n is 1.
func Count(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "s"):
		return fmt.Sprintf("%d %ses", n, noun)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Roughly gives a length of time in one unit.
func Roughly(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return Count(int(d/day), "day")
	case d >= 2*time.Hour:
		return Count(int(d/time.Hour), "hour")
	case d >= 2*time.Minute:
		return Count(int(d/time.Minute), "minute")
	}
	return Count(int(d/time.Second), "second")
}

// Printable escapes whatever in s could move the cursor, recolour a terminal
// or reorder text, so that text from another process or a cluster is safe to show.
func Printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Warnf prints one warning line to w.
func Warnf(w io.Writer, format string, args ...any) {
	fmt.Fprintf(w, "fitprocs: warning: %s\n", Printable(fmt.Sprintf(format, args...)))
}

// WriteJSON prints v as an indented document.
func WriteJSON(w io.Writer, v any) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// SupportsEscapes reports whether w is a terminal that understands escape sequences.
func SupportsEscapes(w io.Writer) bool { return IsTerminal(w) && os.Getenv("TERM") != "dumb" }

// UseColor reports whether output to w may be coloured.
func UseColor(w io.Writer) bool {
	return os.Getenv("NO_COLOR") == "" && SupportsEscapes(w)
}

// ShellQuote returns s as one word of a POSIX shell.
func ShellQuote(s string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%"
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// ShellWords returns words as a command of a POSIX shell.
func ShellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = ShellQuote(word)
	}
	return strings.Join(quoted, " ")
}

// formulaStart matches where a spreadsheet could see a formula begin: at the
// start of a cell, or after a semicolon, which some locales take to end one.
var formulaStart = regexp.MustCompile(`(^|;)([\s\pZ"]*[=+\-@])`)

// CSVText keeps s from being run as a formula, with the usual apostrophe.
func CSVText(s string) string {
	return formulaStart.ReplaceAllString(Printable(s), "$1'$2")
}
