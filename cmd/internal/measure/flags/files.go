package flags

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxBodyBytes = 16 << 20
	maxTextBytes = 1 << 20
)

func readFile(path string, limit int) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, int64(limit)+1))
	if len(data) > limit {
		return nil, fmt.Errorf("%s is over %d MiB", path, limit>>20)
	}
	return data, err
}

// readText reads a file that someone has typed, perhaps in an editor on Windows.
func readText(path string) (string, error) {
	data, err := readFile(path, maxTextBytes)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(data), err
}

// A bodySource is a body's text, or the file that holds it.
type bodySource struct{ text, file string }

type body struct {
	data   []byte
	isJSON bool
}

// readBody keeps one copy of each body, however many requests have it.
func (p *Parser) readBody(t requestInput) (b body, err error) {
	if t.Body != nil && t.BodyFile != "" {
		return b, errors.New("there is both a body and a body file; choose one")
	}
	source := bodySource{text: *cmp.Or(t.Body, new(""))}
	if t.BodyFile != "" {
		source.file = filepath.Clean(t.BodyFile)
	}
	if known, ok := p.bodies[source]; ok {
		return known, nil
	}
	b.data = []byte(source.text)
	if source.file != "" {
		if b.data, err = readFile(t.BodyFile, maxBodyBytes); err != nil {
			return b, fmt.Errorf("cannot use the body file: %w", err)
		}
	}
	b.isJSON = json.Valid(b.data)
	p.bodies[source] = b
	return b, nil
}
