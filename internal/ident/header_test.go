package ident_test

import (
	"testing"

	"github.com/slowdoor/slowdoor/internal/ident"
)

func TestSpellingsOfAHeaderHaveOneKey(t *testing.T) {
	const uuid = "3f2a9c1e-7b4d-4e8a-9c1f-0a1b2c3d4e5f"
	// The first of each group is the plain spelling.
	for name, groups := range map[string][][]string{
		"Authorization": {
			{"Bearer k1", "bearer  k1", "BEARER\tk1", " Bearer k1 ", `Bearer "k1"`, "Bearer k1 junk", "Token k1", "k1"},
			{"Bearer K1"}, {"Bearer k2"},
			{"Basic bWFyYTp4eA==", "basic  bWFyYTp4eA", "Basic bWFyYTp4eB==", "Basic bWFyYTp4eA== junk"},
			{"Basic bWFyYTp4eQ=="},
		},
		"X-Api-Key": {{"k1", " k1\t", "k1\u00a0"}, {"K1"}, {"Bearer k1", "bearer  k1"}, {"a k1", "a  k1"}, {"b k1"}, {uuid, "3F2A9C1E" + uuid[8:]}},
		"host":      {{"acme.example", "ACME.example", "acme.example.", "acme.example:8443"}, {"globex.example"}, {"::1", "[::1]", "[::1]:80"}},
	} {
		for _, group := range groups {
			for _, value := range group {
				if ident.HeaderKey(name, value) != ident.SecretKey(group[0]) {
					t.Errorf("%s: %q does not have the key of %q", name, value, group[0])
				}
			}
		}
	}
}

func TestAFurtherLineBuysNoBudget(t *testing.T) {
	key := func(lines ...string) string { return ident.HeaderKey("X-Api-Key", lines...) }
	if key("k1", "k1 ") != key("k1") || key("junk1", "k1") != "" || key("k1", "junk2") != "" {
		t.Error("a request with several lines has a key of its own")
	}
	if key() != "" || key(" ") != "" {
		t.Error("a request with no value has a key")
	}
}
