//go:build linux

package differential

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fitprocs/fitprocs/e2e/differential/program"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

const module = "github.com/fitprocs/fitprocs"

// subjectModule stands in for e2e's go.mod, so that any checkout can supply the library.
// Its go line decides how the runtime sets GOMAXPROCS without the library.
const subjectModule = `module %[1]s/e2e
go 1.26.0
require %[1]s v0.0.0
replace %[1]s => %[2]q
`

func libraryDir(t *testing.T) string {
	t.Helper()
	dir, err := filepath.Abs(cmp.Or(*library, "../.."))
	must(t, err)
	return dir
}

// findImports splits the chosen imports by whether the library has them. Only another
// checkout may lack one.
func findImports(t *testing.T) (present, lacking []string) {
	t.Helper()
	for name := range strings.SplitSeq(*importList, ",") {
		_, err := os.Stat("subject/import_" + name + ".go")
		if err != nil || slices.Contains(present, name) {
			t.Fatalf("-imports: %q is unknown or repeated", name)
		}
		_, err = os.Stat(filepath.Join(libraryDir(t), name))
		switch {
		case err == nil:
			present = append(present, name)
		case *library != "":
			lacking = append(lacking, name)
		default:
			t.Fatalf("the library lacks an import: %v", err)
		}
	}
	if len(present) == 0 {
		t.Fatalf("%s has none of the imports", libraryDir(t))
	}
	return present, lacking
}

// buildSubjects returns the paths of the plain build and one for each import, named after them.
func buildSubjects(t *testing.T, imports []string, options ...string) []string {
	t.Helper()
	dir := t.TempDir()
	modFile := filepath.Join(dir, "go.mod")
	testenv.WriteFile(t, modFile, fmt.Sprintf(subjectModule, module, libraryDir(t)))
	var paths []string
	for _, name := range append([]string{program.Plain}, imports...) {
		all := append([]string{"GOWORK=off", "-modfile=" + modFile, "-buildvcs=false", "-tags=" + name}, options...)
		path := filepath.Join(dir, name)
		must(t, os.Symlink(testenv.Build(t, module+"/e2e/differential/subject", all...), path))
		paths = append(paths, path)
	}
	return paths
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
