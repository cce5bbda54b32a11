package flags

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

func readRequestsFile(path string) ([]requestInput, error) {
	text, err := readText(path)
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
	decoder := yaml.NewDecoder(strings.NewReader(text))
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
