package api

import (
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/slowdoor/slowdoor"
)

func loadDocument(t *testing.T) *openapi3.T {
	doc, err := openapi3.NewLoader().LoadFromData(openAPIText)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestEveryRouteIsDescribedWithItsToken(t *testing.T) {
	served, described := map[string]role{}, map[string]role{}
	for _, rt := range New(Config{Metrics: http.NotFoundHandler()}).routes() {
		for method := range rt.handlers {
			if method != http.MethodHead {
				served[method+" "+rt.path] = rt.needs
			}
		}
	}
	for path, item := range loadDocument(t).Paths.Map() {
		for method, op := range item.Operations() {
			needs := app
			switch s := op.Security; {
			case s == nil:
			case len(*s) == 0:
				needs = anyone
			case (*s)[0]["adminToken"] != nil:
				needs = admin
			}
			described[method+" "+path] = needs
		}
	}
	if !maps.Equal(served, described) {
		t.Errorf("served:\n%v\ndescribed:\n%v", served, described)
	}
}

// Answers from a running server cannot show the fields that they leave out.
func TestEveryFieldIsDescribed(t *testing.T) {
	schemas := loadDocument(t).Components.Schemas
	for name, typ := range map[string]reflect.Type{
		"Login": reflect.TypeFor[loginRequest](), "Outcome": reflect.TypeFor[settleRequest](), "Take": reflect.TypeFor[takeRequest](),
		"Decision": reflect.TypeFor[Decision](), "Settlement": reflect.TypeFor[settlement](), "Budget": reflect.TypeFor[takeAnswer](),
		"Entry": reflect.TypeFor[Entry](), "Challenge": reflect.TypeFor[slowdoor.Challenge](),
	} {
		var fields []string
		for f := range typ.Fields() {
			fields = append(fields, strings.TrimSuffix(f.Tag.Get("json"), ",omitempty"))
		}
		slices.Sort(fields)
		if described := slices.Sorted(maps.Keys(schemas[name].Value.Properties)); !slices.Equal(fields, described) {
			t.Errorf("%s has %v, and is described with %v", name, fields, described)
		}
	}
}
