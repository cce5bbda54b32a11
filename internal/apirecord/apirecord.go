// Package apirecord lets tests check the code against the files under api/. Each line in
// those is one thing that users may depend on, such as a flag or a metric.
package apirecord

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Check fails the test unless api/NAME.txt holds exactly these lines, in any order. With
// RECORD_API set, it writes the file instead.
func Check(t testing.TB, name string, lines []string) {
	t.Helper()
	if len(lines) == 0 {
		t.Fatalf("found nothing to compare with api/%s.txt", name)
	}
	path := filepath.Join(directory(t), name+".txt")
	if os.Getenv("RECORD_API") != "" {
		if err := os.WriteFile(path, []byte(strings.Join(without(lines, nil), "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	recorded, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if changes := difference(string(recorded), lines); changes != "" {
		t.Errorf("api/%s.txt is out of date. If these changes are meant, run `make api`:\n%s", name, changes)
	}
}

// difference lists the lines that are gone after "-", and the new ones after "+".
func difference(recorded string, lines []string) string {
	old := strings.Split(strings.TrimSpace(recorded), "\n")
	var text strings.Builder
	for _, line := range without(old, lines) {
		text.WriteString("- " + line + "\n")
	}
	for _, line := range without(lines, old) {
		text.WriteString("+ " + line + "\n")
	}
	return text.String()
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
