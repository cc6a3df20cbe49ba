package route_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/route"
)

var deepest = strings.Repeat("/a", 64)

func TestPaths(t *testing.T) {
	tests := []struct {
		pattern             string
		exact, loose, other []string
	}{
		{
			"POST /login",
			[]string{"/login", "/login?next=/"},
			[]string{
				"//login", "/login/", "/%6cogin", "/a/../login", "/LOGIN", "/login;x", "/login.json", "/./login", "/login/.",
				"/../login", "/a/..;/login", "/a%2F..%2Flogin", "/%256cogin", "/a/%2e%2e/login", `/\login`, "/login%00.png",
				"/login%20", "/;x/login", "/login/..;/../", "/log%C4%B1n", "/login/%20/..", "/login/%00/..", "/%20../../login",
				"/" + strings.Repeat("a/", 100) + strings.Repeat("../", 100) + "login",
			},
			[]string{"/", "/logins", "/login/help", "/a/login", "/logout", "/log%25in"},
		},
		{"POST /user/login", []string{"/user/login"}, []string{"/user//login", "/user%2Flogin", "/user//../login"}, []string{"/user/login/openid"}},
		{"POST /admin/login/", []string{"/admin/login/"}, []string{"/admin/login"}, nil},
		{
			"POST /{org}/login",
			// What one app ignores or takes for dots, another takes for a name.
			[]string{"/acme/login", "/a%20b/login", "/%20/login", "/%0b/login", "/%00x/login", "/%C2%A0/login"},
			[]string{
				"/a%2Fb/login", "/../login", "/%20../a/../login", "/..%00/a/../login", "/%2e%2e/a/../login",
				"/%252e%252e%2Fa/../login", "/%20/a%2Fb/%2e%2e/login", "/%20;x/login;y",
			},
			[]string{"/login", "//login", "/a/b/login"},
		},
		{"POST /wp-login.php", []string{"/wp-login.php"}, []string{"/wp-login.php/x/y"}, []string{"/wp-login"}},
		{"* /api/{rest...}", []string{"/api", "/api/", "/api/a/b"}, []string{"/API/a", "/x/../api/a", "/api/../x"}, []string{"/", "/apis/a"}},
		{
			"POST /{dirs...}/lib/rpc.php",
			[]string{"/lib/rpc.php", "/wiki/lib/rpc.php", "/a/v1.2/lib/lib/rpc.php"},
			[]string{"/a//lib/rpc.php", "/a/lib/rpc.php/x", "/index.php/lib/rpc.php", "/a/../lib/x/../RPC.php", deepest + "/%62/lib/rpc.php"},
			[]string{"/", "/rpc.php", "/lib/a/rpc.php", "/mylib/rpc.php"},
		},
		{"* /{dirs...}/setup/{rest...}", []string{"/setup", "/a/setup/b/c"}, []string{"/a/setup/../b"}, []string{"/a/setups/b"}},
		{"* /", []string{"/", "/a//b"}, nil, nil},
		{"POST " + deepest, []string{deepest}, []string{deepest + "/b/.."}, []string{deepest + "/%62", deepest + "/b/c/.."}},
	}
	for _, tt := range tests {
		p, err := route.Parse(tt.pattern)
		if err != nil {
			t.Fatal(err)
		}
		check := func(targets []string, matches, exact bool) {
			for _, target := range targets {
				r := httptest.NewRequest("POST", target, nil)
				if gotMatch, gotExact := p.HasPath(route.ReadPath(r.URL)), p.IsExactly(r); gotMatch != matches || gotExact != exact {
					t.Errorf("%s on %s: matches %t, exactly %t", tt.pattern, target, gotMatch, gotExact)
				}
			}
		}
		check(tt.exact, true, true)
		check(tt.loose, true, false)
		check(tt.other, false, false)
	}
}

func TestALongPathIsNotHeldInEachReading(t *testing.T) {
	for _, reading := range route.ReadTarget("/%20/%2e/%252e/x;y" + strings.Repeat("/a", 32_000)) {
		if cap(reading) > 100 {
			t.Errorf("a reading holds %d segments", cap(reading))
		}
	}
}

func TestMethods(t *testing.T) {
	p, _ := route.Parse("get /x")
	for method, want := range map[string]bool{"GET": true, "get": true, "HEAD": true, "POST": false} {
		if p.HasMethod(method) != want {
			t.Errorf("%s: want %t", method, want)
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for _, s := range []string{"", "/login", "POST", "POST login", "POST /a b", "POST /a?b=c", "POST /a/*", "POST /{a", "POST /a/{b...}/c", "POST /{a...}/{b...}/c", "POST /a/../b", "POST /%20/a", "POST /%00a", "POST /a" + deepest} {
		if _, err := route.Parse(s); err == nil {
			t.Errorf("%q was accepted", s)
		}
	}
}
