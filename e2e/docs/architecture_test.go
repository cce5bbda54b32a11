package docs

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// docs/architecture.md has a table of packages for the library and one for the
// command, and says that a package imports only those below it.
func TestArchitectureAgreesWithTheImports(t *testing.T) {
	page := read(t, "../../docs/architecture.md")
	for heading, prefix := range map[string]string{"The library": module + "/", "The command": module + "/cmd/internal/"} {
		_, section, _ := strings.Cut(page, "\n## "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n#")
		var listed []string
		for _, row := range regexp.MustCompile("(?m)^\\| `(.+?)` \\|").FindAllStringSubmatch(section, -1) {
			listed = append(listed, strings.TrimSuffix(prefix+row[1], "/."))
		}

		cmd := exec.Command("go", "list", "-f", `{{if ne .Name "main"}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, "./...")
		cmd.Dir = "../.." + strings.TrimPrefix(prefix, module)
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		found := 0
		for line := range strings.Lines(string(out)) {
			names := strings.Fields(line)
			found++
			row := slices.Index(listed, names[0])
			if row < 0 {
				t.Errorf("%s is not listed under %q", names[0], heading)
				continue
			}
			for _, imported := range names[1:] {
				if slices.Contains(listed[:row], imported) {
					t.Errorf("%s imports %s, which is listed above it", names[0], imported)
				}
			}
		}
		if found != len(listed) {
			t.Errorf("%q lists %d packages, and there are %d", heading, len(listed), found)
		}
	}
}
