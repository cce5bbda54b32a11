package apirecord

import (
	"strings"
	"testing"
)

func TestDifference(t *testing.T) {
	for lines, want := range map[string]string{"c a a": "", "a b": "- c\n+ b\n"} {
		if got := difference("a\nc\n", strings.Fields(lines)); got != want {
			t.Errorf("%s: got %q, want %q", lines, got, want)
		}
	}
}
