package process

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestBufferKeepsTheEnd(t *testing.T) {
	var b Tail
	for i := range 100_000 {
		fmt.Fprintln(&b, "line", i)
	}
	if got := b.String(); len(got) != keptBytes || !strings.HasSuffix(got, "line 99999\n") {
		t.Errorf("kept %d bytes that end in %q", len(got), got[len(got)-20:])
	}
	if got := b.Explain(errors.New("died")).Error(); !strings.HasPrefix(got, "died\n| line 99992\n") {
		t.Errorf("Explain = %q", got)
	}
}

func TestExplainQuotesTheHeadOfACrash(t *testing.T) {
	var b Tail
	fmt.Fprint(&b, "starting\npanic: no config\n", strings.Repeat("\tmain.go:1\n", 40))
	if got := b.Explain(io.EOF); !errors.Is(got, io.EOF) || !strings.HasPrefix(got.Error(), "EOF\n| panic: no config\n") {
		t.Errorf("Explain = %q", got)
	}
}

func TestLinesJoinsPiecesAndCutsLongLines(t *testing.T) {
	var got []string
	l := Lines{Each: func(line []byte) { got = append(got, string(line)) }}
	for _, piece := range []string{"o", "ne\r\ntw", "o\n", strings.Repeat("x", 3*keptBytes), "\nlast"} {
		fmt.Fprint(&l, piece)
	}
	l.Flush()
	if want := []string{"one", "two", strings.Repeat("x", keptBytes), "last"}; !slices.Equal(got, want) {
		t.Errorf("lines = %.20q", got)
	}
}
