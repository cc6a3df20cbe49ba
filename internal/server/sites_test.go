package server_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/certtest"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const (
	atBlog, atShop, atWWW = "Host: blog.test", "Host: shop.test", "Host: www.test"

	siteLogin = "logins: [{match: POST /login, page: /login, user: 'form:username', secret: 'form:password', success: {location: /home}}]"
)

// A host has a blog and a shop on hosts of their own, and a forum and a wiki under paths.
// The shop and the wiki have the same users, and one server is behind all four.
type host struct {
	*fixture
	settings string

	mu   sync.Mutex
	seen []string // by the app
}

func startHost(t *testing.T, more string) *host {
	h := &host{}
	behind := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.seen = append(h.seen, strings.TrimSpace(r.Header.Get("X-Forwarded-Host")+r.RequestURI+" "+r.Header.Get("X-Forwarded-Prefix")))
		if r.FormValue("password") == "right" {
			http.Redirect(w, r, strings.TrimSuffix(r.URL.Path, "login")+"home", http.StatusFound)
		}
	}))
	t.Cleanup(behind.Close)
	h.settings = behindProxy + strings.NewReplacer("APP", "upstream: "+strconv.Quote(behind.URL)+", "+siteLogin).Replace(more+`
sites:
  blog: {hosts: [blog.test], APP, public_url: "https://blog.test"}
  shop: {hosts: [shop.test], APP, users: staff}
  forum: {hosts: [www.test], path: /forum, strip_path: true, APP, limits: [{name: search, match: GET /search, rate: 1/hour}]}
  wiki: {hosts: [www.test], path: /wiki, APP, users: staff, public_url: "https://www.test"}
`)
	h.fixture = start(t, h.settings, nil)
	return h
}

// takeSeen returns the requests that have reached the app since the last call.
func (h *host) takeSeen() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	seen := strings.Join(h.seen, ", ")
	h.seen = nil
	return seen
}

func (h *host) logInAt(path, user, password string, headers ...string) webtest.Response {
	return h.proxy.Do("POST "+path, webtest.Form("username", user, "password", password), append(headers, webtest.FormType)...)
}

func (h *host) lockAt(path, hostHeader string) {
	for i := range 10 {
		h.logInAt(path, "mara", strconv.Itoa(i), hostHeader, fromBot(i))
	}
	h.takeSeen()
}

func (h *host) wantStatus(what string, got webtest.Response, want int) {
	h.t.Helper()
	if got.Status != want {
		h.t.Errorf("%s: got %d %.100s, want %d", what, got.Status, got.Body, want)
	}
}

func TestARequestGoesToItsSiteAlone(t *testing.T) {
	h := startHost(t, "")
	for _, c := range []struct {
		line    string
		headers []string
		status  int
		seen    string
	}{
		{"GET /a%2Fb?c=d", []string{atBlog}, 200, "blog.test/a%2Fb?c=d"},
		{"GET /forum/a%2Fb?c", []string{atWWW, "X-Forwarded-Prefix: /wiki"}, 200, "www.test/a%2Fb?c /forum"},
		{"GET /wiki/a%2Fb", []string{atWWW}, 200, "www.test/wiki/a%2Fb"},
		{"GET /wiki?x=1", []string{atWWW}, 308, ""},
		{"GET /", []string{atBlog, "X-Forwarded-Host: shop.test"}, 200, "blog.test/"},
		{"GET /", []string{atBlog, "X-Forwarded-Host: blog.test:8443"}, 200, "blog.test:8443/"},
		{"GET /", []string{atWWW}, 404, ""},
		{"GET /", []string{"Host: other.test"}, 404, ""},
		{"GET /forum/../wiki/login", []string{atWWW}, 400, ""},
	} {
		if got, seen := h.proxy.Do(c.line, "", c.headers...), h.takeSeen(); got.Status != c.status || seen != c.seen {
			t.Errorf("%s %s gets %d and reaches %q, want %d and %q", c.line, c.headers, got.Status, seen, c.status, c.seen)
		}
	}
	if got := h.proxy.Do("GET /wiki?x=1", "", atWWW).Header.Get("Location"); got != "/wiki/?x=1" {
		t.Errorf("the site's own path leads to %s", got)
	}
}

func TestNoSpellingOfAHostOrAPathGetsPastALock(t *testing.T) {
	h := startHost(t, "")
	h.lockAt("/login", atBlog)
	h.lockAt("/forum/login", atWWW)
	h.lockAt("/wiki/login", atWWW)
	body := "username=mara&password=right"
	for _, head := range []string{
		"/login HTTP/1.1\r\nHost: BLOG.test.:80", "http://blog.test/login HTTP/1.1\r\nHost: other.test", "http://me@blog.test/login HTTP/1.1\r\nHost: shop.test",
		"/login HTTP/1.1\r\nHost: blog.test:1:2", "/login HTTP/1.1\r\nHost: blog.test..", "/login HTTP/1.1\r\nHost: blog%2Etest", "/login HTTP/1.0",
		"/login HTTP/1.1\r\nHost: other.test\r\nHost: blog.test", "/login HTTP/1.1\r\nHost: other.test\r\nX-Forwarded-Host: blog.test",
		"http://www.test/forum/../wiki/login HTTP/1.1\r\nHost: www.test", "/forum/forum/login HTTP/1.1\r\nHost: www.test", "/forum//login/ HTTP/1.1\r\nHost: www.test",
		"/wiki/../wiki/login HTTP/1.1\r\nHost: www.test", "/wiki/x/%2e%2e/LOGIN HTTP/1.1\r\nHost: www.test", "/Wiki/login HTTP/1.1\r\nHost: www.test",
		"/wiki%2Flogin HTTP/1.1\r\nHost: www.test", "//wiki/login HTTP/1.1\r\nHost: www.test", "/wiki;a/login HTTP/1.1\r\nHost: www.test",
	} {
		conn, err := net.Dial("tcp", h.ProxyAddress())
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(conn, "POST %s\r\n%s\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", head, webtest.FormType, len(body), body)
		answer, _ := io.ReadAll(conn)
		if conn.Close(); !strings.Contains(string(answer[:min(len(answer), 12)]), " 4") || h.takeSeen() != "" {
			t.Errorf("%q gets %.12q, or reaches the app", head, answer)
		}
	}
}

func TestSitesShareUsersOnlyIfTheyNameThem(t *testing.T) {
	h := startHost(t, "")
	home := "X-Forwarded-For: 192.0.2.7"
	atForum, atWiki := h.logInAt("/forum/login", "mara", "right", atWWW, home), h.logInAt("/wiki/login", "mara", "right", atWWW, fromBot(200))
	if cookie := atForum.Header.Get("Set-Cookie"); !strings.Contains(cookie, "Path=/forum;") {
		t.Errorf("the forum's cookie is %s", cookie)
	}
	h.lockAt("/login", atShop)

	h.wantStatus("the blog's mara", h.logInAt("/login", "mara", "right", atBlog, fromBot(50)), 302)
	h.wantStatus("the wiki's mara, who is the shop's", h.logInAt("/wiki/login", "mara", "right", atWWW, fromBot(51)), 429)
	h.wantStatus("the forum's trust at the shop", h.logInAt("/login", "mara", "right", atShop, home, "Cookie: "+atForum.Cookie("slowdoor_device")), 429)
	h.wantStatus("the wiki's trust at the shop", h.logInAt("/login", "mara", "right", atShop, fromBot(52), "Cookie: "+atWiki.Cookie("slowdoor_device")), 302)

	h.want(h.api.Do("POST /api/v0/blocks", `{"site":"blog","user":"odo","expires_in":60}`, asAdmin), 200, `{"site":"blog","user":"odo","expires_in":60}`)
	h.wantStatus("the blog's odo", h.logInAt("/login", "odo", "right", atBlog, home), 429)
	h.wantStatus("the shop's odo", h.logInAt("/login", "odo", "right", atShop, home), 302)

	h.awaitLog("msg=locked guard=login site=shop users=staff user=mara")
	metrics := h.api.Do("GET /metrics", "").Body
	for _, line := range []string{
		`slowdoor_login_attempts_total{guard="login",lane="stranger",outcome="failure",site="shop"} 10`,
		`slowdoor_login_attempts_total{guard="login",lane="stranger",outcome="failure",site="wiki"} 0`,
		`slowdoor_login_attempts_total{guard="login",lane="stranger",outcome="failure"} 0`,
	} {
		if !strings.Contains(metrics, line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}

	session := h.signIn()
	h.wantPage(h.api.Do("GET /slowdoor/", "", session), 200, "Site Top level blog shop forum wiki Show", "shop users staff")
	h.wantPage(h.api.Do("GET /slowdoor/user?site=wiki&name=mara", "", session), 200, "Too many failures on this name")
	h.wantPage(h.api.Do("GET /slowdoor/locks?site=blog", "", session), 200, "Nothing is locked")
	h.wantPage(h.api.Do("GET /slowdoor/blocks", "", session), 200, "odo at blog")
	h.wantPage(h.api.Do("GET /slowdoor/?site=gone", "", session), 404, "no such guard or site")
}

func TestAnAddressThatSpraysOneSiteIsRefusedAtAll(t *testing.T) {
	h := startHost(t, "")
	for i := range 20 {
		h.logInAt("/login", strconv.Itoa(i), "guess", atBlog, fromBot(1))
	}
	h.wantStatus("the forum", h.logInAt("/forum/login", "mara", "right", atWWW, fromBot(1)), 429)
	h.want(h.post("pam", `{"step":"begin","user":"root","ip":"198.18.1.1"}`), 200, `{"allowed":false,"reason":"locked","rule":"ip","retry_after":300}`)
	h.wantStatus("the API", h.post("attempts", `{"user":"mara","ip":"198.18.1.1"}`), 429)
}

func TestLimitsOfASiteAndOfTheTopLevel(t *testing.T) {
	h := startHost(t, `limits: [{name: all, match: ["GET /forum/export", "GET /export"], rate: 2/hour}]`)
	for i, c := range []struct {
		line, host string
		status     int
	}{
		{"GET /forum/search", atWWW, 200}, {"GET /forum/search", atWWW, 429}, {"GET /search", atBlog, 200},
		{"GET /forum/export", atWWW, 200}, {"GET /export", atBlog, 200}, {"GET /export", atShop, 429}, {"GET /wiki/export", atWWW, 200},
	} {
		h.wantStatus(fmt.Sprint(i, c), h.proxy.Do(c.line, "", c.host), c.status)
	}
	h.awaitLog("msg=request_refused site=forum limit=forum/search")
	h.wantStatus("the API", h.post("limits/forum%2Fsearch", `{"key":"127.0.0.1"}`), 429)
	for host, status := range map[string]int{"www.test": 429, "other.test": 200, "www.test:1:2": 403} {
		h.wantStatus("forward auth for "+host, h.api.Do("GET /api/v0/forward-auth", "", asApp,
			"X-Forwarded-Method: GET", "X-Forwarded-Uri: /forum/search", "X-Forwarded-For: 127.0.0.1", "X-Forwarded-Host: "+host), status)
	}
}

func TestAnUnlockLinkWorksUnderItsSitesPath(t *testing.T) {
	h := startHost(t, "")
	h.lockAt("/wiki/login", atWWW)
	h.wantShown(h.logInAt("/wiki/login", "mara", "right", atWWW, asBrowser, fromBot(50)), 429, `href="/wiki/login"`)
	link := webtest.Decode[struct{ URL string }](t, h.post("unlock-links", `{"site":"wiki","user":"mara"}`)).URL
	path, _ := strings.CutPrefix(link, "https://www.test")
	h.wantStatus("the link at the forum", h.proxy.Do("GET "+strings.Replace(path, "wiki", "forum", 1), "", atWWW), 410)
	done := h.proxy.Do("POST "+path, formOf(h.proxy.Do("GET "+path, "", atWWW, asBrowser)), atWWW, asBrowser, webtest.FormType)
	h.wantStatus("after "+link, h.logInAt("/wiki/login", "mara", "right", atWWW, fromBot(50), "Cookie: "+done.Cookie("slowdoor_device")), 302)
}

func TestSitesComeAndGoOnReload(t *testing.T) {
	h := startHost(t, "")
	h.lockAt("/login", atBlog)
	h.api.Do("POST /api/v0/blocks", `{"site":"blog","user":"odo","expires_in":60}`, asAdmin)

	h.reload(h.settings + "  news: {hosts: [news.test], upstream: 'ftp://news'}")
	h.awaitLog(`msg=reload_failed error="slowdoor.yaml:8: sites.news.upstream:`)
	h.wantStatus("the shop, after a bad site", h.proxy.Do("GET /", "", atShop), 200)

	h.reload(strings.ReplaceAll(h.settings, "blog", "news"))
	h.wantStatus("a site that has gone", h.proxy.Do("GET /", "", atBlog), 404)
	h.wantStatus("a new site", h.logInAt("/login", "mara", "right", "Host: news.test", fromBot(50)), 302)
	h.want(h.api.Do("DELETE /api/v0/blocks?site=blog&user=odo", "", asAdmin), 200, `{"unblocked":true}`)

	h.reload("sites: {}")
	h.wantStatus("with no site", h.proxy.Do("GET /", "", atShop), 404)
	h.reload(h.settings)
	h.wantStatus("the blog's lock, once it is back", h.logInAt("/login", "mara", "right", atBlog, fromBot(51)), 429)
}

func TestASiteCanTakeOverTheTopLevelsUsers(t *testing.T) {
	f := start(t, behindProxy+formLogin, &app{})
	device := "Cookie: " + f.logIn("mara", "right").Cookie("slowdoor_device")
	f.spendCeiling("mara")
	delete(f.flags, "upstream")
	f.reload(behindProxy + "sites: {blog: {hosts: blog.test, users: default, upstream: '" + f.upstream.URL + "', " + siteLogin + "}}")
	if stranger, owner := f.logIn("mara", "right", atBlog, fromBot(50)), f.logIn("mara", "right", atBlog, fromBot(51), device); stranger.Status != 429 || owner.Status != 302 {
		t.Errorf("a stranger gets %d, and the owner %d", stranger.Status, owner.Status)
	}
}

func TestEachSiteHasItsCertificate(t *testing.T) {
	settings, want := "sites:\n", map[string]string{}
	for name, hosts := range map[string]string{"a": "a.test", "b": "*.b.test", "top": ""} {
		cert, key := certtest.Write(t, t.TempDir())
		pair, _ := tls.LoadX509KeyPair(cert, key)
		line := fmt.Sprintf("tls: {cert_file: %q, key_file: %q}", filepath.ToSlash(cert), filepath.ToSlash(key))
		if want[name] = string(pair.Certificate[0]); hosts == "" {
			settings = line + "\n" + settings
		} else {
			settings += fmt.Sprintf("  %s: {hosts: [%q], upstream: 'http://%[1]s', %[3]s}\n", name, hosts, line)
		}
	}
	f := start(t, settings, nil)
	for serverName, site := range map[string]string{"A.test": "a", "www.b.test": "b", "b.test": "top", "": "top"} {
		conn, err := tls.Dial("tcp", f.ProxyAddress(), &tls.Config{ServerName: serverName, InsecureSkipVerify: true}) //nolint:gosec // it is compared below
		if err != nil {
			t.Fatal(err)
		}
		if conn.Close(); string(conn.ConnectionState().PeerCertificates[0].Raw) != want[site] {
			t.Errorf("%q does not get the certificate of %s", serverName, site)
		}
	}
}

// The app stands for Roundcube: within a login, it has Dovecot ask about the same password.
func TestAWebmailLoginPassesDovecotOnceAndOnlyFromItsHost(t *testing.T) {
	var f *fixture
	imap := func(user, remote string) (refused bool) {
		body := fmt.Sprintf(`{"login":%q,"remote":%q}`, user, remote)
		refused = strings.Contains(f.post("dovecot?command=allow", body).Body, "-1")
		if !refused {
			f.post("dovecot?command=report", body)
		}
		return refused
	}
	f = start(t, behindProxy+formLogin+"webmail: true", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		for remote := range strings.FieldsSeq(r.FormValue("password")) {
			imap("Mara@example.org", remote)
		}
	}))
	f.logIn("mara", "127.0.0.1", fromBot(1))
	f.wantCounted(1)
	f.logIn("mara", "192.0.2.9 127.0.0.1 127.0.0.1", fromBot(2))
	f.wantCounted(4)
	f.logIn("mara", " ", fromBot(3)) // the app does not ask, and nothing is left for a later guess
	imap("mara", "127.0.0.1")
	f.wantCounted(6)
}
