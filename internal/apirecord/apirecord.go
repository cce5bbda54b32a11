// Package apirecord lets tests check the code against the files under api/. Each line in
// those is one thing that users may depend on, such as a flag or a metric.
package apirecord

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Check fails the test unless api/NAME.txt holds exactly these lines. With
// RECORD_API set it adds the new ones to the file, but still drops none.
func Check(t testing.TB, name string, lines []string) {
	t.Helper()
	if len(lines) == 0 {
		t.Fatalf("found nothing to compare with api/%s.txt", name)
	}
	path := filepath.Join(directory(t), name+".txt")
	removed, added, err := compare(path, lines, os.Getenv("RECORD_API") != "")
	if err != nil {
		t.Fatal(err)
	}
	if len(removed) > 0 {
		t.Errorf("api/%s.txt lists these, but they are gone or changed; users may depend on them, so restore them:\n%s", name, strings.Join(removed, "\n"))
	}
	if len(added) > 0 {
		t.Errorf("api/%s.txt lacks these; if they are here to stay, run `make api`:\n%s", name, strings.Join(added, "\n"))
	}
}

// compare returns the lines that only the file has, and those that it lacks.
func compare(path string, lines []string, record bool) (removed, added []string, err error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	recorded := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	removed, added = without(recorded, lines), without(lines, recorded)
	if !record {
		return removed, added, nil
	}
	all := without(append(recorded, added...), nil)
	return removed, nil, os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644)
}

// without returns the lines that are not among the others, sorted and once each.
func without(lines, others []string) []string {
	rest := slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
	slices.Sort(rest)
	return slices.Compact(rest)
}

// directory finds api/ beside the workspace file above the test's package.
func directory(t testing.TB) string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return filepath.Join(dir, "api")
		}
	}
	t.Skip("needs the repository: no go.work is above this package")
	return ""
}
