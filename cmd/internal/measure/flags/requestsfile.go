package flags

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fitprocs/fitprocs/cmd/internal/cli"
)

func readRequestsFile(path string) ([]requestInput, error) {
	text, err := cli.ReadText(path)
	if err != nil {
		return nil, fmt.Errorf("--requests: %w", err)
	}
	requests, err := parseRequests(text)
	if err != nil {
		return nil, fmt.Errorf("--requests %s: %w", path, err)
	}
	for i, r := range requests {
		if r.BodyFile != "" && !filepath.IsAbs(r.BodyFile) {
			requests[i].BodyFile = filepath.Join(filepath.Dir(path), r.BodyFile)
		}
	}
	return requests, nil
}

func parseRequests(text string) (requests []requestInput, err error) {
	const form = "it must be a list in which each request has a url, and any of weight, method, headers, content_type, body (as text) and body_file"
	decoder := yaml.NewDecoder(strings.NewReader(asYAML(text)))
	decoder.KnownFields(true)
	for { // each document adds to the list
		var more []requestInput
		if err := decoder.Decode(&more); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			plain := strings.NewReplacer("yaml: ", "", "unmarshal errors:\n", "", " in type flags.requestInput", "", "[]flags.requestInput", "a list", "flags.requestInput", "a request")
			return nil, fmt.Errorf("%s; %s", strings.TrimSpace(plain.Replace(err.Error())), form)
		}
		requests = append(requests, more...)
	}
	if len(requests) == 0 || len(requests) > maxRequests {
		return nil, fmt.Errorf("it lists %d requests, and a load takes 1 to %d", len(requests), maxRequests)
	}
	for i, r := range requests {
		if strings.TrimSpace(r.URL) == "" {
			return nil, fmt.Errorf("request %d has no url; %s", i+1, form)
		}
	}
	return requests, nil
}

var jsonString = regexp.MustCompile(`("(?:[^"\\]|\\.)*")(\s*:)?`)

// asYAML respells the parts of JSON that YAML lacks: some escapes, tabs, and a line break
// before a colon. The lines keep their numbers, for the sake of the errors.
func asYAML(text string) string {
	if !json.Valid([]byte(text)) {
		return text
	}
	return jsonString.ReplaceAllStringFunc(strings.ReplaceAll(text, "\t", " "), func(match string) string {
		end := strings.LastIndexByte(match, '"') + 1
		var value string
		_ = json.Unmarshal([]byte(match[:end]), &value) // it is part of valid JSON
		if space, isKey := strings.CutSuffix(match[end:], ":"); isKey {
			return strconv.QuoteToASCII(value) + ":" + space
		}
		return strconv.QuoteToASCII(value)
	})
}
