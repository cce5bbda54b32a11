package release

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/fitprocs/fitprocs/internal/apirecord"
	"github.com/fitprocs/fitprocs/internal/testenv"
)

// source holds the product's packages under their paths within the repository.
type source map[string]*packages.Package

func TestAPI(t *testing.T) {
	testenv.Linux(t) // the record is of the platform that has everything
	loaded, err := packages.Load(&packages.Config{
		Dir:  checkout,
		Mode: packages.NeedName | packages.NeedTypes | packages.NeedSyntax | packages.NeedTypesInfo,
	}, "./...", "./cmd/...", "./fitprom/...", "./fitotel/...")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("cannot load the packages: %v", err)
	}
	src := source{}
	for _, pkg := range loaded {
		src[shortPath(pkg.Types)] = pkg
	}
	const internal = "cmd/internal/"

	apirecord.Check(t, "go", src.goAPI())
	apirecord.Check(t, "exit-codes", src.exitCodes())
	apirecord.Check(t, "variables", src.constants("", `^FITPROCS_[A-Z_]+$`))
	apirecord.Check(t, "routes", src.constants(internal+"diagnose/serve", `^[A-Z]+ /\S*$`))
	apirecord.Check(t, "findings", src.findingCodes(internal+"diagnose/doctor"))

	var fields []string
	for _, document := range []struct{ name, pkg, typ string }{
		{"explain", internal + "diagnose/explain", "Document"},
		{"doctor", internal + "diagnose/doctor", "Report"},
		{"kubectl-doctor", internal + "kube/doctor", "Report"},
		{"advise", internal + "diagnose/advise", "Report"},
		{"results.json", internal + "measure/results", "Results"},
		{"compare", internal + "measure/report", "Comparison"},
		{"version", "cmd/fitprocs", "build"},
	} {
		if src[document.pkg] == nil || src[document.pkg].Types.Scope().Lookup(document.typ) == nil {
			t.Fatalf("%s no longer has the type %s; name its successor here", document.pkg, document.typ)
		}
		fields = append(fields, jsonFields(document.name+" ", src[document.pkg].Types.Scope().Lookup(document.typ).Type())...)
	}
	apirecord.Check(t, "json", fields)
}

func shortPath(pkg *types.Package) string {
	if pkg.Path() == module {
		return "fitprocs"
	}
	return strings.TrimPrefix(pkg.Path(), module+"/")
}

func (src source) goAPI() (lines []string) {
	for path, pkg := range src {
		if pkg.Name == "main" || len(pkg.Syntax) == 0 || strings.Contains(path, "internal/") {
			continue
		}
		lines = append(lines, path+": package "+pkg.Name)
		for _, line := range declarations(pkg.Types) {
			lines = append(lines, path+": "+line)
		}
	}
	return lines
}

// exitCodes lists the command's whole-number constants that are named as such.
func (src source) exitCodes() (lines []string) {
	exitName := regexp.MustCompile(`^[Ee]xit([A-Z]\w*)$`)
	for path, pkg := range src {
		for _, name := range pkg.Types.Scope().Names() {
			c, isConst := pkg.Types.Scope().Lookup(name).(*types.Const)
			if m := exitName.FindStringSubmatch(name); m != nil && isConst && strings.HasPrefix(path, "cmd/") {
				lines = append(lines, fmt.Sprintf("%s %s", c.Val(), m[1]))
			}
		}
	}
	return lines
}

// constants lists the matching strings in the packages whose path has a prefix.
func (src source) constants(prefix, pattern string) (lines []string) {
	wanted := regexp.MustCompile(pattern)
	for path, pkg := range src {
		for _, expr := range pkg.TypesInfo.Types {
			if s := stringOf(expr); strings.HasPrefix(path, prefix) && wanted.MatchString(s) {
				lines = append(lines, s)
			}
		}
	}
	return lines
}

// findingCodes lists the first argument of each call of finding.
func (src source) findingCodes(path string) (lines []string) {
	info := src[path].TypesInfo
	for expr := range info.Types {
		if call, ok := expr.(*ast.CallExpr); ok && types.ExprString(call.Fun) == "finding" {
			lines = append(lines, stringOf(info.Types[call.Args[0]]))
		}
	}
	return lines
}

func stringOf(expr types.TypeAndValue) string {
	if expr.Value == nil || expr.Value.Kind() != constant.String {
		return ""
	}
	return constant.StringVal(expr.Value)
}
