// Package surface_test checks the shape of the module: that the released Go API is
// intact, and that imports follow the drawing in docs/architecture.md.
package surface_test

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const record = "../../../api.txt"

var update = flag.Bool("update", false, "add what is new to api.txt")

func load(t *testing.T, mode packages.LoadMode, patterns ...string) []*packages.Package {
	loaded, err := packages.Load(&packages.Config{Mode: mode | packages.NeedName, Dir: "../../.."}, patterns...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal("the packages do not load: ", err)
	}
	return loaded
}

func TestTheGoAPIOnlyGrows(t *testing.T) {
	var public, now []string
	for _, p := range load(t, 0, "./...") {
		if p.Name != "main" && !strings.Contains(p.PkgPath, "/internal/") && p.Name != "e2e" {
			public = append(public, p.PkgPath)
		}
	}
	for _, p := range load(t, packages.NeedTypes, public...) {
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() {
				now = append(now, describe(p.Name+"."+name, object)...)
			}
		}
	}
	text, err := os.ReadFile(record)
	if err != nil {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })

	for _, line := range recorded {
		if !slices.Contains(now, line) {
			t.Errorf("this has been released, and is gone or changed: %s", line)
		}
	}
	if *update && !t.Failed() {
		slices.Sort(now)
		if err := os.WriteFile(record, []byte(strings.Join(now, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range now {
		if !slices.Contains(recorded, line) {
			t.Errorf("this is new, so run the test with -update if it is to stay for good: %s", line)
		}
	}
}

// describe returns a line for each thing about an object that a program can depend on.
func describe(name string, object types.Object) []string {
	named, _ := object.Type().(*types.Named)
	switch o := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("%s const %s = %s", name, spell(o.Type()), o.Val().ExactString())}
	case *types.TypeName:
	default:
		return []string{name + " " + spell(o.Type())}
	}

	lines := []string{name + " type " + spell(named.Underlying())}
	if s, ok := named.Underlying().(*types.Struct); ok {
		lines[0] = name + " type struct"
		for i := range s.NumFields() {
			if f := s.Field(i); f.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s.%s field %s %s", name, f.Name(), spell(f.Type()), s.Tag(i))))
			}
		}
	}
	for m := range named.Methods() {
		if m.Exported() {
			lines = append(lines, fmt.Sprintf("%s.%s method of %s %s", name, m.Name(), spell(m.Signature().Recv().Type()), spell(m.Type())))
		}
	}
	return lines
}

func spell(t types.Type) string {
	if f, ok := t.(*types.Signature); ok {
		t = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}

func unnamed(params *types.Tuple) *types.Tuple {
	var bare []*types.Var
	for p := range params.Variables() {
		bare = append(bare, types.NewParam(p.Pos(), p.Pkg(), "", p.Type()))
	}
	return types.NewTuple(bare...)
}
