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

func TestEveryRouteIsDescribedWithItsTokenAndParameters(t *testing.T) {
	type terms struct {
		needs  role
		params string
	}
	served, described := map[string]terms{}, map[string]terms{}
	for path, rt := range new(API).routes() {
		for method, act := range rt.handlers {
			if method != http.MethodHead {
				served[method+" "+path] = terms{rt.needs, strings.TrimPrefix(act.params, anyParams)}
			}
		}
	}
	for path, item := range loadDocument(t).Paths.Map() {
		for method, op := range item.Operations() {
			needs := caller
			switch s := op.Security; {
			case s == nil:
			case len(*s) == 0:
				needs = anyone
			case (*s)[0]["adminToken"] != nil:
				needs = admin
			}
			var params []string
			for _, p := range op.Parameters {
				if p.Value.In == openapi3.ParameterInQuery {
					params = append(params, p.Value.Name)
				}
			}
			described[method+" "+path] = terms{needs, strings.Join(params, " ")}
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
		"GuardDecision": reflect.TypeFor[Decision](), "Settlement": reflect.TypeFor[settlement](), "LimitDecision": reflect.TypeFor[takeAnswer](),
		"Entry": reflect.TypeFor[GuardEntry](), "Account": reflect.TypeFor[Account](), "Forgotten": reflect.TypeFor[Forgotten](),
		"Challenge": reflect.TypeFor[slowdoor.Challenge](),
	} {
		fields := fieldNames(typ)
		for i := range fields {
			fields[i], _, _ = strings.Cut(fields[i], " ") // a list is followed by its own fields
		}
		slices.Sort(fields)
		if described := slices.Sorted(maps.Keys(schemas[name].Value.Properties)); !slices.Equal(fields, described) {
			t.Errorf("%s has %v, and is described with %v", name, fields, described)
		}
	}
}
