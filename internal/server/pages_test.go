package server_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const inGerman = "Accept-Language: de-DE,de;q=0.9,en;q=0.8"

// linksOf returns a page's links, as "text address, text address".
func linksOf(page webtest.Response) string {
	var links []string
	for _, m := range regexp.MustCompile(`<a href="(.*?)">(.*?)</a>`).FindAllStringSubmatch(page.Body, -1) {
		links = append(links, m[2]+" "+html.UnescapeString(m[1]))
	}
	return strings.Join(links, ", ")
}

func (f *fixture) wantShown(page webtest.Response, status int, has string, lacks ...string) {
	f.t.Helper()
	_, text, _ := strings.Cut(page.Body, "<main>")
	text, _, _ = strings.Cut(text, "</main>")
	if page.Status != status || !regexp.MustCompile("(?s)"+has).MatchString(text) {
		f.t.Errorf("got %d, want %d and %q in:\n%s", page.Status, status, has, text)
	}
	for _, unwanted := range lacks {
		if strings.Contains(text, unwanted) {
			f.t.Errorf("the page has %q:\n%s", unwanted, text)
		}
	}
}

func TestARefusalSaysWhyHowLongAndTheWaysIn(t *testing.T) {
	f := start(t, behindProxy+"deny: 198.18.99.1\nlimits: [{match: GET /report, rate: 1/hour}]\nguards: {otp: {preset: code}}\n"+formLogin+
		"  - {match: POST /code, guard: otp, user: form:username, secret: form:password, success: {status: 302}}", &app{})
	f.lock("mara")
	page := f.logIn("mara", "right", asBrowser)
	f.wantShown(page, 429, "too many failed logins.*again in 5 minutes.*another device.*people who run this site", "mara", "user_ip", "<form")
	f.wantShown(f.logIn("mara", "right", asBrowser, inGerman), 429, "zu viele Anmeldungen.*in 5 Minuten")
	if got := f.logIn("mara", "right", "User-Agent: git/2", inGerman).Body; got != "Zu viele Anfragen. Bitte versuchen Sie es in 5 Minuten erneut.\n" {
		t.Errorf("git is told %q", got)
	}

	for i := range 10 {
		page = f.proxy.Do("POST /code", fmt.Sprint("username=odo&password=", i), webtest.FormType, asBrowser, fromBot(1))
	}
	f.wantShown(page, 429, "too many failed logins", "another device") // this guard knows none

	f.wantShown(f.logIn("odo", "right", asBrowser, fromBot(99)), 429, "have blocked logins", "try again", "minutes")
	f.proxy.Do("GET /report?year=2", "")
	page = f.proxy.Do("GET /report?year=2", "", asBrowser)
	if f.wantShown(page, 429, "Too many requests.*again in 60 minutes", "login", "log in"); linksOf(page) != "Try again ./report?year=2, Go to the site /" {
		t.Errorf("a limit's page has the links %s", linksOf(page))
	}
}

func TestTheLinkBackToTheLogin(t *testing.T) {
	const site, back = "Go to the site /", "Back to the login "
	for _, c := range []struct {
		settings, seen, referrer, want string
	}{
		{"", "", "", site},
		{"", "", "HOST/login", site},
		{"", "GET /login?password=status405", "", site},
		{"", "GET /login", "", back + "./login?next=1, " + site},
		{"", "GET /login", "HOST/", back + "./login?next=1, " + site},
		{"", "", "HOST/sign-in?next=1", back + "/sign-in?next=1, " + site},
		{"", "", "http://elsewhere.example/sign-in", site},
		{"", "", "HOST//elsewhere.example/", site},
		{"", "", `HOST/\elsewhere.example/`, back + "/%5Celsewhere.example/, " + site},
		{"    page: /sign-in", "", "HOST/other", back + "/sign-in, " + site},
		{"    page: own", "", "", back + "./login?next=1, " + site},
		{"    page: '?do=login'", "", "", back + "./login?do=login, " + site},
		{"    page: /sign-in\npublic_url: https://example.org/app/", "", "", back + "/app/sign-in, Go to the site /app/"},
	} {
		f := start(t, formLogin+c.settings, &app{})
		if f.lock("odo"); c.seen != "" {
			f.proxy.Do(c.seen, "")
		}
		referrer := "Referer: " + strings.Replace(c.referrer, "HOST", f.proxy.Base, 1)
		if got := linksOf(f.proxy.Do("POST /login?next=1", "username=odo&password=x", webtest.FormType, asBrowser, referrer)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}

	f := start(t, `logins: [{match: GET /wiki, user: "query:u", secret: "query:p", success: {status: 302}}]`, &app{})
	f.spendCeiling("mara")
	if got := linksOf(f.proxy.Do("GET /wiki?u=mara&p=hunter2", "", asBrowser)); got != back+"./wiki, "+site {
		t.Errorf("a login in the query gets %s", got)
	}
}

func TestTheLinksOnThePagesForFailures(t *testing.T) {
	f := start(t, formLogin+"    page: /sign-in", &app{})
	f.upstream.Close()
	const toLogin = "Back to the login /sign-in, Go to the site /"
	for _, c := range []struct {
		line, body string
		status     int
		want       string
	}{
		{"GET /a/b/c:d%2Fe?f=g", "", 502, "Try again ./c:d%2Fe?f=g, Go to the site /"},
		{"GET //elsewhere.example/", "", 502, "Try again ./, Go to the site /"},
		{"POST /a/b", "c=d", 502, "Go to the site /"},
		{"POST /login", "username=mara&password=x", 502, toLogin},
		{"POST /login", "slowdoor_login=stale", 400, toLogin},
	} {
		if got := f.proxy.Do(c.line, c.body, webtest.FormType, asBrowser); got.Status != c.status || linksOf(got) != c.want {
			t.Errorf("%+v: got %d and %s", c, got.Status, linksOf(got))
		}
	}
}

func (f *fixture) unlockPath(user string) string {
	return "/.slowdoor/unlock?token=" + webtest.Decode[struct{ Token string }](f.t, f.api.Do("POST /api/v0/unlock-links", `{"user":"`+user+`"}`, asApp)).Token
}

// formOf returns the hidden fields of a page.
func formOf(page webtest.Response) string {
	form := url.Values{}
	for _, m := range regexp.MustCompile(`<input type="hidden" name="(.*?)" value="(.*?)">`).FindAllStringSubmatch(page.Body, -1) {
		form.Set(m[1], html.UnescapeString(m[2]))
	}
	return form.Encode()
}

func TestAnUnlockLinkTellsTheTruthAtOnce(t *testing.T) {
	f := start(t, behindProxy+"deny: 198.18.99.1\n"+formLogin, &app{})
	used, old, voided, blocked := f.unlockPath("mara"), f.unlockPath("mara"), f.unlockPath("ida"), f.unlockPath("odo")
	f.api.Do("POST /api/v0/forget", `{"user":"ida"}`, asAdmin)
	f.api.Do("POST /api/v0/blocks", `{"user":"odo","expires_in":600}`, asAdmin)

	for _, method := range []string{"GET ", "POST "} {
		f.wantShown(f.proxy.Do(method+blocked, ""), 403, "have blocked", "<form", "can now")
		f.wantShown(f.proxy.Do(method+used, "", fromBot(99)), 403, "have blocked", "<form", "can now")
	}
	f.wantShown(f.proxy.Do("POST "+used, ""), 200, "You can now log in") // the denied address has not spent it
	f.wantShown(f.proxy.Do("GET "+old, ""), 200, "Confirm")
	for _, path := range []string{used, voided, old[:len(old)-4], "/.slowdoor/unlock"} {
		f.wantShown(f.proxy.Do("GET "+path, ""), 410, "does not work", "<form")
	}
	f.advance(time.Hour)
	f.wantShown(f.proxy.Do("GET "+old, ""), 410, "does not work", "<form")
}

func TestConfirmingTwiceMakesOneDevice(t *testing.T) {
	f := start(t, behindProxy+formLogin, &app{})
	f.spendCeiling("mara")
	path := f.unlockPath("mara")
	own, scanners := formOf(f.proxy.Do("GET "+path, "")), formOf(f.proxy.Do("GET "+path, ""))
	confirm := func(form string, headers ...string) webtest.Response {
		return f.proxy.Do("POST "+path, form, append(headers, webtest.FormType)...)
	}
	cookies := make([]string, 8)
	got := webtest.Statuses(len(cookies), func(i int) webtest.Response {
		answer := confirm(own)
		cookies[i] = answer.Cookie(deviceCookie)
		return answer
	})
	if got[200] != len(cookies) || strings.Count(f.log.String(), "unlock_link_used") != 1 {
		t.Fatalf("pressing often gets %v, and logs:\n%s", got, f.log.String())
	}
	for name, again := range map[string]webtest.Response{"another page": confirm(scanners), "the bare link": confirm(""), "another address": confirm(own, fromBot(1))} {
		if again.Status != http.StatusGone {
			t.Errorf("%s gets %d", name, again.Status)
		}
	}

	// The cookies share one device's budget.
	checked := 0
	for i := range 40 {
		if f.logIn("mara", fmt.Sprint(i), "Cookie: "+cookies[i%len(cookies)], fromBot(50+i)).Status == 200 {
			checked++
		}
	}
	if most := slowdoor.DefaultPolicy().Rule("device").MaxFailures; checked != most {
		t.Errorf("%d guesses were checked, want %d", checked, most)
	}
	f.api.Do("POST /api/v0/forget", `{"user":"mara"}`, asAdmin)
	if got := confirm(own).Status; got != http.StatusGone {
		t.Errorf("after the user is forgotten, the same press gets %d", got)
	}
}

func TestAnOperatorsOwnWording(t *testing.T) {
	dir := t.TempDir()
	settings := "wording: {dir: " + dir + ", language: fr}\nclosed: [GET /old]\nlimits: [{match: GET /a, rate: 1/hour}]\n" + formLogin
	writeFile(t, filepath.Join(dir, "fr.json"), "\ufeff{\r\n"+`"refusal.wait": "Revenez dans {wait} <b>", "wait.minutes.other": "{count} min", "closed.title": "Fermé"}`+"\r\n")
	f := start(t, settings, &app{})
	f.lock("mara")
	f.proxy.Do("GET /a", "")
	f.wantShown(f.logIn("mara", "x", asBrowser), 429, "Too many failed logins.*Revenez dans 5 min &lt;b&gt;")
	f.wantShown(f.proxy.Do("GET /a", "", asBrowser, "Accept-Language: fr-CA"), 429, "Revenez dans 60 min")
	f.wantShown(f.proxy.Do("GET /old", "", asBrowser), 403, "Fermé")
	f.wantShown(f.logIn("mara", "x", asBrowser, inGerman), 429, "in 5 Minuten")

	writeFile(t, filepath.Join(dir, "fr.json"), `{"refusal.wait": "Dans {attente}"}`)
	if f.reload(settings); !strings.Contains(f.log.String(), `fr.json: \"refusal.wait\" cannot have {attente}`) {
		t.Errorf("the log is:\n%s", f.log.String())
	}
	f.wantShown(f.logIn("mara", "x", asBrowser), 429, "Revenez")
	writeFile(t, filepath.Join(dir, "fr.json"), `{"refusal.wait": "Dans {wait}"}`)
	f.reload(settings)
	f.wantShown(f.logIn("mara", "x", asBrowser), 429, "Dans 5 minutes")
}

func TestAScriptsChallengeWaitsForTheNextPage(t *testing.T) {
	f := start(t, easyChallenge+formLogin, &app{})
	f.spendCeiling("mara")
	const browser, navigating = "User-Agent: Mozilla/5.0", "Upgrade-Insecure-Requests: 1"
	for _, other := range []webtest.Response{f.logIn("mara", "x"), f.logIn("mara", "x", browser, asBrowser, navigating)} {
		if other.Status != 429 || other.Header["Set-Cookie"] != nil || strings.Contains(other.Body, "Reload this") {
			t.Errorf("what is no script gets %+v", other)
		}
	}
	refused := f.logIn("mara", "right", browser)
	cookie := "Cookie: " + refused.Cookie("slowdoor_challenge")
	if solve(t, refused); !strings.Contains(refused.Body, "Reload this page") {
		t.Errorf("the script gets %s", refused.Body)
	}
	for _, passes := range [][]string{{cookie, browser}, {cookie, browser, asBrowser}, {cookie + "x", browser, asBrowser, navigating}} {
		if got := f.proxy.Do("GET /app", "", passes...).Status; got != 200 {
			t.Errorf("%v gets %d", passes, got)
		}
	}
	page := f.proxy.Do("GET /app", "", cookie, browser, asBrowser, navigating)
	if f.wantShown(page, 429, "puzzle to solve"); !strings.Contains(page.Header.Get("Set-Cookie"), "Max-Age=0") {
		t.Errorf("the cookie stays: %v", page.Header)
	}
}
