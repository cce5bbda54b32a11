package process

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"sync"
)

const (
	keptBytes = 64 << 10
	// An error quotes this much.
	quotedLines     = 8
	quotedLineBytes = 300
)

// Tail keeps the end of what is written to it. It is safe for concurrent use.
type Tail struct {
	Size int // how many bytes; zero is 64 KiB

	mu   sync.Mutex
	data []byte
}

func (b *Tail) size() int { return cmp.Or(b.Size, keptBytes) }

func (b *Tail) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = append(b.data, p...)
	if len(b.data) > 2*b.size() {
		b.data = append(b.data[:0], b.data[len(b.data)-b.size():]...)
	}
	return len(p), nil
}

// AddLine writes a line, and its end.
func (b *Tail) AddLine(line []byte) { fmt.Fprintf(b, "%s\n", line) }

func (b *Tail) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return string(b.data[max(0, len(b.data)-b.size()):])
}

// Explain adds to err the lines most likely to give its cause: the head of a
// Go crash, or else the last ones.
func (b *Tail) Explain(err error) error {
	text := strings.TrimSpace(b.String())
	if text == "" {
		return err
	}
	lines := strings.Split(text, "\n")
	first := max(0, len(lines)-quotedLines)
	for i, line := range lines[:first] {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			first = i
		}
	}
	var quote strings.Builder
	for _, line := range lines[first:min(len(lines), first+quotedLines)] {
		fmt.Fprintf(&quote, "\n| %.*s", quotedLineBytes, line)
	}
	return fmt.Errorf("%w%s", err, &quote)
}

// Lines passes each line written to it to a function. Of a line over 64 KiB,
// only the start is passed.
type Lines struct {
	Each func(line []byte)
	line []byte
}

func (l *Lines) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		l.line = append(l.line, part[:min(len(part), keptBytes-len(l.line))]...)
		if part[len(part)-1] == '\n' {
			l.Flush()
		}
	}
	return len(p), nil
}

// Flush passes on a last line that has no newline.
func (l *Lines) Flush() {
	if len(l.line) > 0 {
		l.Each(bytes.TrimRight(l.line, "\r\n"))
		l.line = l.line[:0]
	}
}
