package route_test

import (
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/slowdoor/slowdoor/internal/route"
)

// FuzzPaths compares our matching with that of [http.ServeMux] and [path.Clean].
func FuzzPaths(f *testing.F) {
	for _, target := range []string{
		"/login", "//LOGIN/", "/%6cogin?a#b", "/a/../login;x", "/a%2F..%2Flogin.json", "/user/./login", "/a%20b/sign-in",
		"/api/a/%2e%2e/b", `/\login%00`, "http://app.example/%256cogin", "/log%C4%B1n/é", "*",
		"/%20../a/../sign-in", "/%252e%2Fa/../sign-in",
	} {
		f.Add(target, "POST /{org}/wp-login.php")
		f.Add(target, "POST /{dirs...}/wp-login.php")
		f.Add(target, "* /a%20b/{rest...}")
	}
	apps := map[string]*http.ServeMux{}
	for _, pattern := range []string{"POST /login", "POST /user/login", "POST /{org}/sign-in", "POST /api/{rest...}"} {
		apps[pattern] = http.NewServeMux()
		apps[pattern].Handle(pattern, http.NotFoundHandler())
	}

	f.Fuzz(func(t *testing.T, target, written string) {
		checkPattern(t, written)
		if n := len(route.ReadTarget(target)); n > 108 {
			t.Errorf("%d readings", n)
		}
		u, err := url.ParseRequestURI(target)
		if err != nil {
			return // net/http answers 400
		}
		for pattern, app := range apps {
			p, _ := route.Parse(pattern)
			serves := func(u *url.URL) bool {
				_, found := app.Handler(&http.Request{Method: http.MethodPost, URL: u})
				return found == pattern
			}
			matches, cleaned := p.HasPath(route.ReadPath(u)), &url.URL{Path: path.Clean("/" + u.Path)}
			switch {
			case !matches && (serves(u) || serves(cleaned)):
				t.Errorf("an app may serve %q as %s, which does not match", target, pattern)
			case matches && !p.HasPath(route.ReadTarget(target)):
				t.Errorf("%q matches %s, but not when a front proxy passes it on", target, pattern)
			case p.IsExactly(&http.Request{Method: http.MethodPost, URL: u}) && (!matches || !serves(u)):
				t.Errorf("%q is exactly %s, which does not serve it", target, pattern)
			}
		}
	})
}

var wildcard = regexp.MustCompile(`\{[^/]*\}`)

// checkPattern sees that a pattern can be read back, and matches its own path.
func checkPattern(t *testing.T, written string) {
	p, err := route.Parse(written)
	if err != nil {
		return
	}
	if again, err := route.Parse(p.String()); err != nil || again.String() != p.String() {
		t.Errorf("%q is read back as %q, %v", p, again, err)
	}
	method, own, _ := strings.Cut(p.String(), " ")
	if !p.HasMethod(method) || !p.HasPath(route.ReadTarget(wildcard.ReplaceAllString(own, "x"))) {
		t.Errorf("%q does not match itself", p)
	}
}
