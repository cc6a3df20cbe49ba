package config_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/config"
)

func TestMistakesInALimitsWhenAndExcept(t *testing.T) {
	const limit = "limits:\n- name: a\n  rate: 1/s\n  match: GET /\n  "
	for yaml, want := range map[string][2]string{
		limit + `when: {"form:q": .}`:                          {":5: limits[0].when.form:q: is in the body", "query:NAME"},
		limit + `when: {"json:a.b": .}`:                        {":5: limits[0].when.json:a.b: is in the body", "query:NAME"},
		limit + `when: {"query:q": "("}`:                       {":5: limits[0].when.query:q: ", "regular expression"},
		limit + "when:":                                        {":5: limits[0].when: has no condition", "query:q"},
		limit + "except: /health":                              {`:5: limits[0].except: "/health" is not a method and a path`, "POST /login"},
		limit + "except: [192.0.2.300]":                        {`:5: limits[0].except[0]: "192.0.2.300" is not an address`, "192.0.2.7"},
		limit + `except: "* /"`:                                {":5: limits[0].except: leaves out every request", "every path"},
		limit + `except: {"header:A": b}`:                      {":5: limits[0].except: is not an exception", "when"},
		limit + "except: []":                                   {":5: limits[0].except: is an empty list", "remove"},
		"limits:\n- name: a\n  rate: 1/s\n  except: 192.0.2.7": {":4: limits[0].except: has no effect without match", "API"},
	} {
		_, err := config.Load(input(yaml))
		if bad, ok := errors.AsType[*config.Error](err); !ok || !strings.Contains(bad.Error(), want[0]) || !strings.Contains(bad.Hint, want[1]) {
			t.Errorf("%s\ngot %#v, want %q", yaml, err, want)
		}
	}
}
