package server_test

import (
	"fmt"
	"html"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func (f *fixture) offerToken(token string, headers ...string) webtest.Response {
	return f.api.Do("POST /slowdoor/", webtest.Form("do", "sign-in", "token", token), append(headers, webtest.FormType)...)
}

// releaseOdo is the form of the button that releases odo.
var releaseOdo = webtest.Form("do", "release", "subject", "user=odo")

var adminToken = strings.Fields(asAdmin)[2]

// signIn returns the header line of a session.
func (f *fixture) signIn() string {
	return "Cookie: " + f.offerToken(adminToken).Cookie("slowdoor_session")
}

var tags = regexp.MustCompile(`(<[^>]*>|\s)+`)

// wantPage checks a page's status, and that its text has each of some phrases.
func (f *fixture) wantPage(got webtest.Response, status int, phrases ...string) {
	f.t.Helper()
	text := html.UnescapeString(tags.ReplaceAllString(got.Body, " "))
	for _, phrase := range phrases {
		if got.Status != status || !strings.Contains(text, phrase) {
			f.t.Errorf("want %d with %q, got %d:\n%s", status, phrase, got.Status, text)
		}
	}
}

func (f *fixture) failAs(user, ip string, times int) {
	for range times {
		if attempt, err := f.guard().Begin(f.t.Context(), slowdoor.Login{User: user, IP: netip.MustParseAddr(ip)}); err == nil {
			attempt.Fail(f.t.Context())
		}
	}
}

func TestTheDashboardShowsAndChangesNothingWithoutASession(t *testing.T) {
	f := start(t, "", nil)
	f.failAs("odo", "192.0.2.7", 5)
	expired := f.signIn()
	f.advance(12*time.Hour - time.Second)
	f.wantPage(f.api.Do("GET /slowdoor/", "", expired), 200, "Overview")
	f.advance(time.Second)
	signedOut, other := f.signIn(), f.signIn()
	f.api.Do("POST /slowdoor/", "do=sign-out", webtest.FormType, signedOut)
	f.failAs("odo", "192.0.2.7", 5)

	for _, credential := range []string{"Accept: */*", asAdmin, "Cookie: slowdoor_session=AAAA", other[:len(other)-4], expired, signedOut} {
		for _, page := range []string{"", "locks", "blocks", "user?name=odo", "block?name=odo", "find?who=odo", "?guard=none"} {
			got := f.api.Do("GET /slowdoor/"+page, "", credential)
			if f.wantPage(got, 200, "Admin token"); strings.Contains(got.Body, "odo") || strings.Contains(got.Body, "login") {
				t.Errorf("with %s, page %q shows:\n%s", credential, page, got.Body)
			}
		}
		f.wantPage(f.api.Do("POST /slowdoor/user?name=odo", releaseOdo, webtest.FormType, credential), 403, "nothing was changed")
	}
	f.wantPage(f.api.Do("GET /slowdoor/locks", "", other), 200, "odo at 192.0.2.7")
	f.want(f.api.Do("GET /api/v0/nothing", "", other), 404, `{"detail":"There is no such route."}`)
	if got := f.api.Do("GET "+listPath, "", other).Status; got != 401 {
		t.Errorf("a session gets %d from the admin API", got)
	}
	for _, path := range []string{"static/", "static/..%2Ftemplates%2Fframe.html", "static/%2E%2E", "templates/frame.html"} {
		if got := f.api.Do("GET /slowdoor/"+path, ""); got.Status == 200 {
			t.Errorf("%s is served:\n%s", path, got.Body)
		}
	}
}

func TestTheDashboardsCookiesAndPolicy(t *testing.T) {
	f := start(t, behindProxy, nil)
	got := f.offerToken(adminToken, "X-Forwarded-Proto: https")
	cookies := (&http.Response{Header: got.Header}).Cookies()
	for _, c := range cookies {
		if !c.HttpOnly || !c.Secure || c.SameSite != http.SameSiteStrictMode || c.Path != "" {
			t.Errorf("a cookie is %v", c)
		}
	}
	if policy := got.Header.Get("Content-Security-Policy"); len(cookies) != 2 || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the headers are %v", got.Header)
	}
}

func TestOtherSitesCannotUseTheDashboard(t *testing.T) {
	f := start(t, "", nil)
	session := f.signIn()
	f.failAs("odo", "192.0.2.7", 5)
	// The guarded app is the same site, so SameSite alone would let it through.
	for _, from := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://127.0.0.1:1", "Origin: null"} {
		f.wantPage(f.api.Do("POST /slowdoor/user?name=odo", releaseOdo, webtest.FormType, session, from), 403, "cross-origin")
		f.wantPage(f.offerToken(adminToken, from), 403, "cross-origin")
	}
	f.api.Do("GET /slowdoor/user?name=odo&"+releaseOdo, releaseOdo, webtest.FormType, session)
	f.wantCounted(5)
	f.wantPage(f.api.Do("POST /slowdoor/user?name=odo", releaseOdo, webtest.FormType, session, "Origin: "+f.api.Base), 200, "Released")
}

func TestTheDashboardsSignInIsGuardedWhateverTheSettings(t *testing.T) {
	const settings = behindProxy + "dry_run: true\nallow: [198.18.0.0/15]\nguards: {login: {enabled: false}}"
	f := start(t, settings, nil)
	browser := "Cookie: " + f.offerToken(adminToken, fromBot(1)).Cookie("slowdoor_browser")
	got := webtest.Statuses(30, func(i int) webtest.Response { return f.offerToken(fmt.Sprint("guess", i), fromBot(1)) })
	if got[403] != 10 || got[429] != 20 {
		t.Errorf("30 guesses at once got %v", got)
	}
	f.reload(settings)
	f.wantPage(f.offerToken(adminToken, fromBot(1)), 429, "Try again in 5 minutes")
	for _, headers := range [][]string{{fromBot(2)}, {fromBot(1), browser}} {
		if got := f.offerToken(adminToken, headers...).Status; got != 303 {
			t.Errorf("with %q, the token gets %d", headers, got)
		}
	}
	f.advance(5 * time.Minute)
	session := "Cookie: " + f.offerToken(adminToken, fromBot(1)).Cookie("slowdoor_session")
	f.wantPage(f.api.Do("GET /slowdoor/", "", session), 200, "This guard is turned off")
	if log := f.log.String(); strings.Contains(log, adminToken) || strings.Contains(log, "guess1") || !strings.Contains(log, "dashboard_sign_in_failed ip=198.18.1.1") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestASearchFindsALockAmongMoreThanAreListed(t *testing.T) {
	f := start(t, "log_level: error\nsignals: off\nguards: {login: {preset: gateway, rules: {ip: {max_failures: 1}}}}", nil)
	for i := range 12_000 {
		f.failAs("", fmt.Sprintf("198.18.%d.%d", i/250, i%250), 1)
	}
	session := f.signIn()
	f.wantPage(f.api.Do("GET /slowdoor/locks?q=198.18.47.24", "", session), 200, "12,000 locked", "198.18.47.249 ip 1 Locked for 5:00")
	if got := f.api.Do("GET /slowdoor/locks", "", session); strings.Count(got.Body, `value="release-entry"`) != 100 || !strings.Contains(got.Body, "There are more") {
		t.Errorf("the whole list is:\n%s", got.Body)
	}
}

func TestAPasswordInTheNameFieldIsShownNowhere(t *testing.T) {
	f := start(t, formLogin, &app{})
	const password = "Plum-Tractor-91!"
	for i := range 6 {
		f.logIn(password, fmt.Sprint("guess", i))
	}
	session, shown := f.signIn(), f.log.String()+f.api.Do("GET "+listPath+"?include=all", "", asAdmin).Body
	for _, page := range []string{"", "locks?all=1"} {
		got := f.api.Do("GET /slowdoor/"+page, "", session)
		f.wantPage(got, http.StatusOK, "(hidden:")
		shown += got.Body
	}
	if strings.Contains(strings.ToLower(shown), "tractor") {
		t.Errorf("it is in this:\n%s", shown)
	}

	// Whoever knows the name can still look it up.
	f.wantPage(f.api.Do("GET /slowdoor/locks?"+webtest.Form("q", password), "", session), http.StatusOK, "(hidden:", "user_ip")
	f.wantPage(f.api.Do("GET /slowdoor/user?"+webtest.Form("name", password), "", session), http.StatusOK, "Too many failures on this name from this address", "Failed")
}
