package route_test

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slowdoor/slowdoor/internal/route"
)

func someSites() *route.Sites[string] {
	var sites route.Sites[string]
	for _, s := range [][3]string{
		{"blog.example.org", "", "blog"}, {"example.org", "", "home"}, {"example.org", "/git", "git"}, {"example.org", "/git/lfs", "lfs"},
		{".example.org", "", "wildcard"}, {"", "/status", "status"}, {"only.test", "/a/b", "deep"}, {"[2001:db8::1]", "", "address"},
	} {
		sites.Add(s[0], s[1], s[2])
	}
	return &sites
}

func TestARequestHasASiteOnlyIfEveryReadingAgrees(t *testing.T) {
	sites := someSites()
	const none, badHost, unclear = "no site", "not a name", "several sites"
	for request, want := range map[string]string{
		"blog.example.org /":                "blog",
		"BLOG.Example.ORG.:8443 /git":       "blog",
		"blog.example.org: /../x":           "blog",
		"a.b.example.org /":                 "wildcard",
		"[2001:DB8:0::1]:443 /":             "address",
		"example.org /gitea":                "home",
		"example.org /git":                  "git",
		"example.org /git/a%2Fb//c;d/./e":   "git",
		"example.org /git/lfs/x":            "lfs",
		"example.org /status":               "home",
		"other.test /status/x":              "status",
		" /status":                          "status",
		"only.test /a/b/":                   "deep",
		"only.test /a":                      none,
		"example.org.evil.test /":           none,
		"xexample.org /":                    none,
		"blog.example.org:80:80 /":          badHost,
		"blog.example.org:x /":              badHost,
		"blog.example.org.. /":              badHost,
		"me@blog.example.org /":             badHost,
		"blog%2eexample.org /":              badHost,
		"blog.example.org,example.org /":    badHost,
		"[2001:db8::1%25a] /":               badHost,
		"[blog.example.org] /":              badHost,
		":80 /":                             badHost,
		strings.Repeat("a.", 200) + "org /": badHost,
		"example.org /GIT/user/login":       unclear,
		"example.org //git/user/login":      unclear,
		"example.org /%67it/user/login":     unclear,
		"example.org /git%2Fuser/login":     unclear,
		"example.org /git;x/user/login":     unclear,
		"example.org /x/../git/user/login":  unclear,
		"example.org /x/%2e%2e/git/login":   unclear,
		"example.org /x/..;/git/login":      unclear,
		`example.org /x/..%5Cgit/login`:     unclear,
		"example.org /git/../wp-login.php":  unclear,
		"example.org /git/%252e%252e/login": unclear,
		"only.test /a/b/../../secret":       unclear,
	} {
		host, target, _ := strings.Cut(request, " ")
		u, err := url.ParseRequestURI(target)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := sites.Find(host, u); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s has the site %q, with %v; want %s", request, got, err, want)
		}
	}
}

// The server behind decodes a path and resolves its dots, as nginx does. Wherever that leads,
// the request has to be that site's, and a login there has to be seen.
func TestNoSpellingReachesAnotherSiteOrSlipsPastItsLogin(t *testing.T) {
	sites := someSites()
	login, _ := route.Parse("POST /login")
	pieces := []string{"/", "/", "/git", "/git", "/GIT", "/lfs", "/login", "/login", "/..", "/.", "/%2e%2e", "%2F", "/x", "/%67it", ";a"}
	rapid.Check(t, func(t *rapid.T) {
		target := "/git" + strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, "path"), "")
		u, _ := url.ParseRequestURI(target)
		site, err := sites.Find("example.org", u)
		if err != nil {
			return
		}
		cleaned := path.Clean(u.Path)
		if behind, _ := sites.Find("example.org", &url.URL{Path: cleaned}); behind != site && behind != "" {
			t.Fatalf("%s is given to %s, and leads to %s", target, site, behind)
		}
		if site != "git" {
			return
		}
		stripped := path.Clean("/" + route.Below(u, "/git").Path)
		isLogin := cleaned == "/git/login" || stripped == "/login" || stripped == "/git/login"
		if isLogin && !login.HasPath(route.ReadBelow(u, route.ReadPath(u), "/git")) {
			t.Fatalf("%s is not taken for the login", target)
		}
	})
}

func TestALongPathUnderASiteStillMatchesAPatternForAnyDirectory(t *testing.T) {
	login, _ := route.Parse("POST /{dirs...}/wp-login.php")
	u, _ := url.ParseRequestURI("/blog/." + strings.Repeat("/x", 70) + "/wp-login.php")
	if !login.HasPath(route.ReadPath(u).Below("/blog")) {
		t.Error("it does not")
	}
}
