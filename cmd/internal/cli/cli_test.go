package cli

import (
	"errors"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/fitprocs/fitprocs/internal/testenv"
)

func TestRun(t *testing.T) {
	for _, c := range []struct {
		args   string
		err    error
		status int
		stderr string
	}{
		{"", nil, ExitOK, ""},
		{"", errors.New("one\n\ntwo \x1b[2J"), ExitFailure, "fitprocs: one\nfitprocs: two \\x1b[2J\n"},
		{"", WithStatus(ExitCheck, io.EOF), ExitCheck, "fitprocs: EOF\n"},
		{"--typo", nil, ExitUsage, "fitprocs: unknown flag: --typo\nRun 'tool --help' for usage.\n"},
	} {
		root := &cobra.Command{Use: "tool", RunE: func(*cobra.Command, []string) error { return c.err }}
		var stderr strings.Builder
		if status := Run(root, strings.Fields(c.args), io.Discard, &stderr); status != c.status || stderr.String() != c.stderr {
			t.Errorf("%q, %v: status %d and %q", c.args, c.err, status, &stderr)
		}
	}
}

func TestAShellReadsQuotedWordsBack(t *testing.T) {
	words := []string{"plain", "", "two words", "it's", "$(false)", "a\nb", "*", "~"}
	out, err := exec.Command(testenv.Tool(t, "sh"), "-c", "printf '%s|' "+ShellWords(words)).Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(out) != want {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
}
