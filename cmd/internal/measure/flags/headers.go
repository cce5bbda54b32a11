package flags

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
	"github.com/fitprocs/fitprocs/cmd/internal/measure/sweep"
)

// readHeaders returns the headers that every request has.
func (p *Parser) readHeaders() (http.Header, error) {
	header := http.Header{}
	for i, text := range p.headers {
		lines, place := []string{text}, func(int) string { return fmt.Sprintf("--header number %d", i+1) }
		if path, isFile := strings.CutPrefix(text, "@"); isFile {
			content, err := cli.ReadText(path)
			if err != nil {
				return nil, fmt.Errorf("--header: %w", err)
			}
			if strings.TrimSpace(content) == "" {
				return nil, fmt.Errorf("--header: %s is empty", path)
			}
			lines, place = strings.Split(content, "\n"), func(line int) string { return fmt.Sprintf("line %d of %s", line+1, path) }
		}
		for n, line := range lines {
			name, value, ok := strings.Cut(line, ":")
			skipped := len(lines) > 1 && (strings.TrimSpace(line) == "" || line[0] == '#')
			if !skipped && (!ok || !p.addHeader(header, name, value)) {
				return nil, fmt.Errorf("%s is not one line of the form 'Name: value'", place(n))
			}
		}
	}
	for _, text := range p.headerVariables {
		name, variable, _ := strings.Cut(text, "=")
		if !variableName.MatchString(variable) {
			return nil, errors.New("--header-env must be Name=VARIABLE, with the variable's name and no $")
		}
		// An unset variable's name is not quoted, in case it is the secret itself.
		value := os.Getenv(variable)
		if value == "" {
			return nil, fmt.Errorf("--header-env %.40s: the variable named after the = is not set; export it (sudo drops variables unless it is given --preserve-env=NAME)", name)
		}
		if !p.addHeader(header, name, value) {
			return nil, fmt.Errorf("--header-env %.40s: HTTP does not allow this name, or a character in the variable %s, such as a line break", name, variable)
		}
	}
	return header, nil
}

// addHeader reports whether the header is valid, and notes its value as a secret.
func (p *Parser) addHeader(header http.Header, name, value string) bool {
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return false
	}
	header.Add(name, value)
	if sweep.IsSecretName(name) {
		p.Spec.Secrets = append(p.Spec.Secrets, value[strings.LastIndexByte(value, ' ')+1:]) // without a scheme such as Bearer
	}
	return true
}

func headerBytes(header http.Header) (n int) {
	for name, values := range header {
		for _, value := range values {
			n += len(name) + len(value)
		}
	}
	return n
}
