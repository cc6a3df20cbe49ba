package surface_test

import (
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const (
	module       = "github.com/slowdoor/slowdoor"
	architecture = "../../../docs/architecture.md"
)

// drawnLayers reads the drawing in docs/architecture.md, and returns the layer of
// each package in it, by import path. The top layer is 0.
//
// A layer is a line such as "what it does │ clientip internal/{store,keyring}". A line
// with nothing before the bar continues the layer above it.
func drawnLayers(t *testing.T) map[string]int {
	text, err := os.ReadFile(architecture)
	if err != nil {
		t.Fatal(err)
	}
	_, drawing, _ := strings.Cut(string(text), "```")
	drawing, _, _ = strings.Cut(drawing, "```")

	layers, layer := map[string]int{}, -1
	for line := range strings.Lines(drawing) {
		job, words, _ := strings.Cut(line, "│")
		if strings.TrimSpace(job) != "" {
			layer++
		}
		for word := range strings.FieldsSeq(words) {
			parent, names, _ := strings.Cut(strings.TrimSuffix(word, "}"), "{")
			for name := range strings.SplitSeq(names, ",") {
				pkg := path.Join(module, parent, name)
				if _, twice := layers[pkg]; twice {
					t.Errorf("the drawing has %s twice", pkg)
				}
				layers[pkg] = layer
			}
		}
	}
	return layers
}

// isWithin reports whether a package is in one of the module's directories, or below it.
func isWithin(pkg string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(pkg+"/", path.Join(module, dir)+"/") })
}

func TestImportsFollowTheDrawing(t *testing.T) {
	layers, exists := drawnLayers(t), map[string]bool{}
	for _, p := range load(t, packages.NeedImports, "./...") {
		if isWithin(p.PkgPath, "internal/testkit", "e2e", "examples") {
			continue
		}
		exists[p.PkgPath] = true
		layer, drawn := layers[p.PkgPath]
		if !drawn {
			t.Errorf("add %s to the drawing in docs/architecture.md, above all that it imports", p.PkgPath)
			continue
		}
		for imported := range p.Imports {
			if other, drawn := layers[imported]; isWithin(imported, ".") && (!drawn || other <= layer) {
				t.Errorf("%s imports %s, which is not below it in the drawing in docs/architecture.md", p.PkgPath, imported)
			}
		}
	}
	for pkg := range layers {
		if !exists[pkg] {
			t.Errorf("the drawing in docs/architecture.md has %s, which is not a production package", pkg)
		}
	}
}

// These hold however the layers are redrawn, and also for indirect imports.
func TestForbiddenImports(t *testing.T) {
	for _, c := range []struct {
		pattern, why string
		forbidden    func(pkg string) bool
	}{
		{"./internal/config/...", "config only parses and validates", func(pkg string) bool { return isWithin(pkg, "internal/server", "internal/app") }},
		{"./internal/gate/...", "a gate forwards nothing", func(pkg string) bool { return pkg == "net/http/httputil" }},
	} {
		for p := range packages.Postorder(load(t, packages.NeedImports|packages.NeedDeps, c.pattern)) {
			if c.forbidden(p.PkgPath) {
				t.Errorf("%s depends on %s, but %s", c.pattern, p.PkgPath, c.why)
			}
		}
	}
}
