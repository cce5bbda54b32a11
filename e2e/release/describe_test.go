package release

import (
	"cmp"
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"
)

// declarations has a line for each exported name, field and method of a package.
func declarations(pkg *types.Package) (lines []string) {
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		switch object := object.(type) {
		case *types.Const:
			lines = append(lines, fmt.Sprintf("const %s %s = %s", name, spell(object.Type()), object.Val().ExactString()))
		case *types.Var:
			lines = append(lines, fmt.Sprintf("var %s %s", name, spell(object.Type())))
		case *types.Func:
			lines = append(lines, "func "+name+signature(object))
		case *types.TypeName:
			lines = append(lines, members(object)...)
		}
	}
	return lines
}

func members(object *types.TypeName) (lines []string) {
	typ, kind := object.Type(), spell(object.Type().Underlying())
	switch underlying := typ.Underlying().(type) {
	case *types.Struct:
		kind = "struct"
		for field := range underlying.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s", object.Name(), field.Name(), spell(field.Type())))
			}
		}
	case *types.Interface:
		// One that others can implement is recorded whole, as a new method breaks them.
		if slices.ContainsFunc(slices.Collect(underlying.Methods()), func(m *types.Func) bool { return !m.Exported() }) {
			kind = "sealed interface"
		}
	}
	lines = append(lines, fmt.Sprintf("type %s %s", spell(typ), kind))
	if types.Comparable(typ) {
		lines = append(lines, fmt.Sprintf("type %s is comparable", object.Name()))
	}
	for pointer, receiver := range map[string]types.Type{"": typ, "*": types.NewPointer(typ)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			if f := method.Obj().(*types.Func); f.Exported() {
				lines = append(lines, fmt.Sprintf("method (%s%s) %s%s", pointer, object.Name(), f.Name(), signature(f)))
			}
		}
	}
	return lines
}

func signature(f *types.Func) string { return strings.TrimPrefix(spell(f.Type()), "func") }

func spell(typ types.Type) string { return types.TypeString(unnamed(typ), (*types.Package).Name) }

// unnamed drops the names of a function's parameters, which are free to change.
func unnamed(typ types.Type) types.Type {
	s, ok := typ.(*types.Signature)
	if !ok || s.TypeParams() != nil {
		return typ
	}
	strip := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range tuple.Variables() {
			vars = append(vars, types.NewParam(v.Pos(), v.Pkg(), "", unnamed(v.Type())))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, strip(s.Params()), strip(s.Results()), s.Variadic())
}

// jsonFields has a line for each value that encoding/json writes for a type.
func jsonFields(path string, typ types.Type) (lines []string) {
	if spell(typ) == "time.Time" {
		return []string{path + " time"}
	}
	if strings.HasSuffix(spell(typ), "patch.Object") && !strings.HasPrefix(spell(typ), "*") { // Kubernetes' format, which contains itself
		return []string{path + " patch"}
	}
	switch typ := typ.Underlying().(type) {
	case *types.Pointer:
		return jsonFields(path+"?", typ.Elem())
	case *types.Slice:
		return jsonFields(path+"[]", typ.Elem())
	case *types.Array:
		return jsonFields(path+"[]", typ.Elem())
	case *types.Map:
		return jsonFields(path+".*", typ.Elem())
	case *types.Struct:
		for i := range typ.NumFields() {
			field := typ.Field(i)
			name, options, _ := strings.Cut(reflect.StructTag(typ.Tag(i)).Get("json"), ",")
			inner := path + "." + cmp.Or(name, field.Name())
			if _, nullable := field.Type().(*types.Pointer); strings.Contains(options, "omit") && !nullable {
				inner += "?"
			}
			if field.Embedded() && name == "" {
				lines = append(lines, jsonFields(path, field.Type())...)
			} else if field.Exported() && name != "-" {
				lines = append(lines, jsonFields(inner, field.Type())...)
			}
		}
		return lines
	case *types.Basic:
		if typ.Info()&types.IsInteger != 0 {
			return []string{path + " integer"}
		} else if typ.Info()&types.IsFloat != 0 {
			return []string{path + " number"}
		}
	}
	return []string{path + " " + spell(typ.Underlying())}
}
