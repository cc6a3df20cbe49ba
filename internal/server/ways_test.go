package server_test

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/breach"
	"github.com/slowdoor/slowdoor/challenge"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const (
	easyChallenge = "challenge: {provider: pow, difficulty: 4}\n"
	asBrowser     = "Accept: text/html"
)

func (f *fixture) spendCeiling(user string) {
	for i := range 10 {
		f.api.Do("POST /api/v0/record", fmt.Sprintf(`{"user":%q,"ip":"198.18.%d.1"}`, user, i), asApp)
	}
}

func (f *fixture) awaitLog(text string) {
	f.t.Helper()
	webtest.Eventually(f.t, text, func() bool { return strings.Contains(f.log.String(), text) })
}

func solve(t *testing.T, refused webtest.Response) string {
	t.Helper()
	got := webtest.Decode[struct {
		Reason    string
		Challenge slowdoor.Challenge
	}](t, refused)
	pass, err := challenge.Solve(t.Context(), got.Challenge)
	if refused.Status != 429 || got.Reason != "challenge" || err != nil {
		t.Fatalf("got %d %s, %v", refused.Status, refused.Body, err)
	}
	return pass
}

func TestChallengesForPrograms(t *testing.T) {
	f := start(t, easyChallenge+formLogin, &app{})
	f.spendCeiling("mara")
	begin := func(pass string) webtest.Response {
		return f.api.Do("POST /api/v0/attempts", `{"user":"mara","challenge_pass":"`+pass+`"}`, asApp)
	}
	pass := solve(t, begin("nonsense"))
	if first, again := begin(pass).Status, begin(pass).Status; first != 200 || again != 429 {
		t.Errorf("a pass gets %d, and then %d", first, again)
	}
	if got := f.logIn("mara", "right", "User-Agent: git/2"); got.Body != "Too many requests. Sign in once in a browser from the same network, and then try again.\n" {
		t.Errorf("git is told %s", got.Body)
	}
	if got := f.logIn("mara", "right", "X-Slowdoor-Pass: "+solve(t, f.logIn("mara", "right"))); got.Status != 302 {
		t.Errorf("through the proxy a pass gets %d", got.Status)
	}
}

func TestTheChallengePageCarriesTheLoginSealed(t *testing.T) {
	t.Setenv("SLOWDOOR_CHALLENGE_SECRET", "hunter2")
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"success":%t}`, r.FormValue("response") == "a.human")
	}))
	defer provider.Close()
	const user = `<img src=x onerror=alert(1)>`
	f := start(t, behindProxy+"challenge: {provider: turnstile, site_key: the-key, verify_url: "+provider.URL+"}\n"+formLogin, &app{})
	f.spendCeiling(user)

	page := f.logIn(user, "status418", asBrowser)
	if !strings.Contains(page.Body, `class="cf-turnstile" data-sitekey="the-key"`) || strings.Contains(page.Body, "status418") || strings.Contains(page.Body, "<img") ||
		!strings.Contains(page.Header.Get("Content-Security-Policy"), "challenges.cloudflare.com") {
		t.Fatalf("the page is %v %s", page.Header, page.Body)
	}
	find := func(pattern string) string {
		return html.UnescapeString(regexp.MustCompile(pattern).FindStringSubmatch(page.Body)[1])
	}
	login, id := find(`"slowdoor_login" value="(.*?)"`), find(`data-id="(.*?)"`)
	if got := f.proxy.Do("POST /login", "slowdoor_login="+login, webtest.FormType, fromBot(1)).Status; got != 400 {
		t.Errorf("from another address the page gets %d", got)
	}
	for _, c := range []struct {
		login, answer string
		want          int
	}{{login, "a.robot", 429}, {login[1:], "a.human", 400}, {login, "a.human", 418}, {login, "a.human", 429}} {
		if got := f.proxy.Do("POST /login", "slowdoor_login="+c.login+"&slowdoor_pass="+id+"."+c.answer, webtest.FormType, asBrowser); got.Status != c.want {
			t.Errorf("%s: got %d, want %d", c.answer, got.Status, c.want)
		}
	}

	provider.Close()
	if got := f.logIn(user, "right", "X-Slowdoor-Pass: "+id+".a.human").Status; got != 429 || !strings.Contains(f.log.String(), "challenge_check_failed") {
		t.Errorf("with the provider down: got %d", got)
	}
}

func TestUnlockLinks(t *testing.T) {
	f := start(t, "public_url: https://app.example\nguards: {otp: {preset: code}}\n"+formLogin, &app{})
	f.spendCeiling("mara")
	type link struct{ Token, URL string }
	mint := func() link {
		return webtest.Decode[link](t, f.api.Do("POST /api/v0/unlock-links", `{"user":"mara"}`, asApp))
	}

	first := mint()
	path, _ := strings.CutPrefix(first.URL, "https://app.example")
	confirm := func(headers ...string) webtest.Response {
		return f.proxy.Do("POST "+path, "token="+first.Token, append(headers, webtest.FormType)...)
	}
	for _, harmless := range []webtest.Response{f.proxy.Do("GET "+path, ""), f.proxy.Do("HEAD "+path, ""), confirm("Sec-Fetch-Site: cross-site")} {
		if harmless.Status != 200 && harmless.Status != 403 || harmless.Cookie("slowdoor_device") != "" {
			t.Errorf("fetching the link gives %d %v", harmless.Status, harmless.Header)
		}
	}
	device := confirm().Cookie("slowdoor_device")
	if again, owner := confirm().Status, f.logIn("mara", "right", "Cookie: "+device).Status; again != 410 || owner != 302 {
		t.Errorf("a second use gets %d, and the owner %d", again, owner)
	}
	if page := f.proxy.Do(`GET /.slowdoor/unlock?token="><b>`, "").Body; strings.Contains(page, "<b>") {
		t.Errorf("the page is %s", page)
	}

	body := `{"token":"` + mint().Token + `"}`
	for _, want := range []string{`"unlocked":true`, "has been used"} {
		if got := f.api.Do("POST /api/v0/unlock", body, asApp); !strings.Contains(got.Body, want) {
			t.Errorf("got %s, want %s", got.Body, want)
		}
	}
	if got := f.api.Do("POST /api/v0/unlock-links", `{"user":"mara","guard":"otp"}`, asApp).Status; got != 400 || strings.Contains(f.log.String(), first.Token) {
		t.Errorf("a guard with no devices answers %d, or the token is in the log", got)
	}
}

func TestWebhooks(t *testing.T) {
	const secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
	t.Setenv("SLOWDOOR_WEBHOOK_SECRET", "whsec_"+strings.Repeat("A", 32)+","+secret)
	verifier, _ := standardwebhooks.NewWebhook(secret)
	type hook struct {
		Type string
		Data struct {
			User, Signal string
			UnlockURL    string `json:"unlock_url"`
		}
	}
	hooks := make(chan hook, 100)
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var h hook
		if verifier.Verify(body, r.Header) != nil || json.Unmarshal(body, &h) != nil {
			t.Errorf("got %v %s", r.Header, body)
		}
		hooks <- h
	}))
	defer endpoint.Close()
	f := start(t, "public_url: https://app.example\nnotices: {webhook: "+endpoint.URL+"}\n"+formLogin, &app{})

	f.logIn("ida", "right")
	f.logIn("odo", "wrong")
	f.logIn("odo", "right")
	if got := <-hooks; got.Type != "login.new_device" || got.Data.User != "odo" {
		t.Errorf("got %+v", got)
	}
	f.spendCeiling("mara")
	for range 2 {
		switch got := <-hooks; {
		case got.Type == "login.locked" && strings.HasPrefix(got.Data.UnlockURL, "https://app.example/.slowdoor/unlock?token="):
		case got.Type == "signal.started" && got.Data.Signal == "account_attacked":
		default:
			t.Errorf("got %+v", got)
		}
	}
}

// A login that waited for a notice, or for a report on its password, would hang here.
func TestSilentServicesHoldNoLoginUp(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("SLOWDOOR_WEBHOOK_SECRET", "whsec_"+strings.Repeat("A", 32))
	f := start(t, strings.ReplaceAll(`
notices: {webhook: http://SILENT/hunter2, mail: {server: smtp://SILENT, from: a@example.org, operator: b@example.org}}
breach: {api: http://SILENT, timeout: 1h}
`, "SILENT", silent.Addr().String())+formLogin, &app{})
	f.lock("mara")
	if got := f.logIn("odo", "right").Status; got != 302 || strings.Contains(f.log.String(), "notice_failed") {
		t.Errorf("got %d, after\n%s", got, f.log.String())
	}
	silent.Close()
	f.awaitLog(`msg=notice_failed channel=webhook`)
	f.awaitLog(`msg=notice_failed channel="operator mail"`)
	if f.awaitLog("breach_check_failed"); strings.Contains(f.log.String(), "hunter2") {
		t.Error("the webhook's URL is in the log")
	}
}

func writeFile(t *testing.T, path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestBreachedPasswords(t *testing.T) {
	list := filepath.Join(t.TempDir(), "list.txt")
	writeFile(t, list, fmt.Sprintf("%X:7\n", breach.HashOf("right")))
	settings := func(action string) string {
		return "breach: {file: " + list + ", on_breached: " + action + "}\nnew_passwords: [{match: POST /signup, password: form:new}]\n" + formLogin
	}
	f := start(t, settings("report"), &app{})
	if got := f.logIn("mara", "right").Status; got != 302 {
		t.Errorf("a report changes the answer to %d", got)
	}
	f.awaitLog("msg=password_breached guard=login user=mara")

	f.reload(settings("refuse"))
	signUp := func(password string) webtest.Response {
		return f.proxy.Do("POST /signup", "new="+password, webtest.FormType)
	}
	ask := func(body string) webtest.Response { return f.api.Do("POST /api/v0/breached", body, asApp) }
	want := func(got webtest.Response, status int, text string) {
		t.Helper()
		if got.Status != status || !strings.Contains(got.Body, text) || status == 403 && got.Header["Set-Cookie"] != nil {
			t.Errorf("got %+v, want %d and %s", got, status, text)
		}
	}
	want(f.logIn("odo", "right"), 403, "Reset it")
	want(signUp("right"), 403, "choose another")
	want(signUp("rare"), 200, "")
	want(ask(`{"password":"right"}`), 200, `{"breached":true,"count":7}`)
	want(ask(fmt.Sprintf(`{"sha1":"%x"}`, breach.HashOf("rare"))), 200, `{"breached":false,"count":0}`)
	want(ask(`{"sha1":"abc"}`), 400, "40 hex digits")

	f.reload("guards: {login: {dry_run: true}}\n" + settings("refuse"))
	want(f.logIn("odo", "right"), 302, "")

	writeFile(t, list, "")
	want(ask(`{"password":"rare"}`), 503, "could not be checked")
	want(signUp("right"), 200, "")
}

func TestAllowAndDenyFromFiles(t *testing.T) {
	denied := filepath.Join(t.TempDir(), "deny.txt")
	writeFile(t, denied, "203.0.113.0/24\n")
	settings := behindProxy + "deny: [{file: " + denied + "}]\nallow: 192.0.2.0/24\n" +
		"limits: [{name: a, match: GET /a, rate: 1/hour}, {match: GET /b, rate: 1/hour, key: global}]\n" + formLogin
	f := start(t, settings, &app{})
	blocked := func(ip string) bool {
		reason := webtest.Decode[struct{ Reason string }](t, f.api.Do("POST /api/v0/attempts", `{"ip":"`+ip+`"}`, asApp)).Reason
		gate := f.api.Do("GET /api/v0/forward-auth", "", asApp, "X-Forwarded-Method: GET", "X-Forwarded-Uri: /", "X-Forwarded-For: "+ip).Status
		if login := f.logIn("mara", "right", "X-Forwarded-For: "+ip).Status; (login == 429) != (reason == "blocked") || (gate == 429) != (login == 429) {
			t.Errorf("%s: the API says %q, the proxy %d and forward auth %d", ip, reason, login, gate)
		}
		return reason == "blocked"
	}
	if !blocked("::ffff:203.0.113.9") || blocked("198.51.100.1") {
		t.Error("the list is not applied")
	}
	writeFile(t, denied, "198.51.100.0/24\n")
	if f.reload(settings); blocked("203.0.113.9") || !blocked("198.51.100.1") {
		t.Error("the list is not reloaded")
	}

	for i := range 3 {
		const monitor = "X-Forwarded-For: 192.0.2.7"
		byIP, byAPI := f.proxy.Do("GET /a", "", monitor).Status, f.api.Do("POST /api/v0/limits/a", `{"key":"192.0.2.7"}`, asApp).Status
		if global := f.proxy.Do("GET /b", "", monitor).Status; byIP != 200 || byAPI != 200 || (global == 200) != (i == 0) {
			t.Errorf("request %d gets %d, %d and %d", i, byIP, byAPI, global)
		}
	}
}

func TestFailuresAndRefusalsTakeTheirTime(t *testing.T) {
	const least = 50 * time.Millisecond
	f := start(t, "min_failure_time: 50ms\n"+formLogin, &app{})
	for i := range 6 {
		began := time.Now()
		if got := f.logIn("mara", strconv.Itoa(i)).Status; time.Since(began) < least {
			t.Errorf("%d came after %v", got, time.Since(began))
		}
	}
}
