package route_test

import (
	"net/http/httptest"
	"testing"

	"github.com/slowdoor/slowdoor/internal/web/route"
)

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
				"/login%20", "/;x/login", "/login/..;/../", "/log%C4%B1n",
			},
			[]string{"/", "/logins", "/login/help", "/a/login", "/logout", "/log%25in"},
		},
		{"POST /user/login", []string{"/user/login"}, []string{"/user//login", "/user%2Flogin", "/user//../login"}, []string{"/user/login/openid"}},
		{"POST /admin/login/", []string{"/admin/login/"}, []string{"/admin/login"}, nil},
		{"POST /{org}/login", []string{"/acme/login", "/a%20b/login"}, []string{"/a%2Fb/login", "/../login"}, []string{"/login", "/a/b/login"}},
		{"POST /wp-login.php", []string{"/wp-login.php"}, []string{"/wp-login.php/x/y"}, []string{"/wp-login"}},
		{"* /api/{rest...}", []string{"/api", "/api/", "/api/a/b"}, []string{"/API/a", "/x/../api/a", "/api/../x"}, []string{"/", "/apis/a"}},
		{"* /", []string{"/", "/a//b"}, nil, nil},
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

func TestMethods(t *testing.T) {
	p, _ := route.Parse("get /x")
	for method, want := range map[string]bool{"GET": true, "get": true, "HEAD": true, "POST": false} {
		if p.HasMethod(method) != want {
			t.Errorf("%s: want %t", method, want)
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for _, s := range []string{"", "/login", "POST", "POST login", "POST /a b", "POST /a?b=c", "POST /a/*", "POST /{a", "POST /{a...}/b", "POST /a/../b", "POST /%20/a", "POST /%00a"} {
		if _, err := route.Parse(s); err == nil {
			t.Errorf("%q was accepted", s)
		}
	}
}
