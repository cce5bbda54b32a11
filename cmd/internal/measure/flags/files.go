package flags

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

const maxBodyBytes = 16 << 20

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
		if b.data, err = cli.ReadFile(t.BodyFile, maxBodyBytes); err != nil {
			return b, fmt.Errorf("cannot use the body file: %w", err)
		}
	}
	b.isJSON = json.Valid(b.data)
	p.bodies[source] = b
	return b, nil
}
