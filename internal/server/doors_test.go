package server_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

func TestConditionsAndOptionalSecrets(t *testing.T) {
	f := start(t, `logins:
  - match: POST /token
    when: {"form:grant_type": ^password$}
    user: form:username
    secret: [form:password, "form:code?"]
    success: {status: 302}`, &app{})
	for _, step := range []struct {
		form            string
		status, counted int
	}{
		{"grant_type=refresh_token&token=a", 200, 0},
		{"token=a", 200, 0},
		{"grant_type=password&username=mara&password=a", 200, 1},
		{"grant_type=password&username=mara&password=a", 200, 1},
		{"grant_type=password&username=mara&password=a&code=1", 200, 2},
		{"grant_type=password&username=mara&password=a&CODE=2", 400, 2},
		{"grant_type=refresh_token&grant_type=password&username=mara&password=b", 400, 2},
		{"Grant.Type=password&username=mara&password=b", 400, 2},
	} {
		if got := f.proxy.Do("POST /token", step.form, webtest.FormType).Status; got != step.status {
			t.Errorf("%s: got %d", step.form, got)
		}
		f.wantCounted(step.counted)
	}
	if got := f.proxy.Do("POST /token?grant_type=password", "username=mara&password=b", webtest.FormType).Status; got != 400 {
		t.Errorf("the condition's field in the query: got %d", got)
	}
}

func TestAFailureTestBeatsASuccessTest(t *testing.T) {
	f := start(t, `logins:
  - match: POST /login
    user: form:username
    secret: form:password
    failure: [{location: /login}, {cookie: "flash=error*"}]
    success: {status: 303}`, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		to, flash, _ := strings.Cut(r.FormValue("password"), " ")
		http.SetCookie(w, &http.Cookie{Name: "flash", Value: flash})
		http.Redirect(w, r, to, http.StatusSeeOther)
	}))
	for password, want := range map[string]bool{"/login?user=mara ok": false, "/home error%3Dwrong": false, "/home ok": true} {
		if got := f.logIn("mara", password).Cookie("slowdoor_device") != ""; got != want {
			t.Errorf("%s: success is %t", password, got)
		}
	}
}

const twoFactors = behindProxy + `guards: {otp: {preset: code}}
logins:
  - {match: POST /login, user: "form:username", secret: "form:password", pending: {location: /code}, session: sid}
  - {match: POST /code, guard: otp, user: "session:sid", secret: "form:code", success: {status: 302}}`

// twoFactorApp takes any password, and the code "right" in any session.
func twoFactorApp() http.HandlerFunc {
	var sessions atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.FormValue("password") != "":
			http.SetCookie(w, &http.Cookie{Name: "sid", Value: fmt.Sprint("id", sessions.Add(1))})
			http.Redirect(w, r, "/code", http.StatusFound)
		case r.FormValue("code") == "right":
			http.Redirect(w, r, "/home", http.StatusFound)
		}
	}
}

func TestSessions(t *testing.T) {
	f := start(t, twoFactors, twoFactorApp())
	begin := func(path, user string) string {
		return f.proxy.Do("POST "+path, webtest.Form("username", user, "password", "a"), webtest.FormType).Cookie("sid")
	}
	code := func(cookie, code string) webtest.Response {
		return f.proxy.Do("POST /code", "code="+code, webtest.FormType, "Cookie: "+cookie)
	}

	for what, cookie := range map[string]string{
		"an unseen session":        "sid=unseen",
		"no session":               "other=1",
		"a respelled cookie":       strings.Replace(begin("/login", "odo"), "=id", "=ID", 1),
		"a login at another route": begin("/x/../login", "odo"),
	} {
		if got := code(cookie, "right"); got.Status != 302 || got.Cookie("slowdoor_device") != "" {
			t.Errorf("%s gets %d %v", what, got.Status, got.Header)
		}
	}
	if got := code(begin("/login", "odo"), "right"); got.Cookie("slowdoor_device") == "" {
		t.Errorf("both factors get %d %v", got.Status, got.Header)
	}

	f.reload(twoFactors)
	for i, cookie := range []string{
		begin("/login", "mara"), begin("//login", "mara"), begin("/login", strings.Repeat(" ", 300)+"MARA"),
		strings.Replace(begin("/login", "mara"), "=", `="`, 1) + `"`, "a=b; " + begin("/login", "mara"), begin("/login", "mara"),
	} {
		if got := code(cookie, strconv.Itoa(i)).Status; (got == 429) != (i == 5) {
			t.Errorf("code %d gets %d", i+1, got)
		}
	}
	if got := webtest.Statuses(8, func(i int) webtest.Response { return code("sid=secret-cookie", strconv.Itoa(i)) }); !maps.Equal(got, map[int]int{200: 5, 429: 3}) {
		t.Errorf("an unseen session's codes get %v", got)
	}
	for _, cookie := range []string{"sid=a; sid=b", "SID=a", "a=b,sid=c", "sid=a b"} {
		if got := code(cookie, "1").Status; got != 400 {
			t.Errorf("%s gets %d", cookie, got)
		}
	}
	if strings.Contains(f.log.String(), "secret-cookie") {
		t.Error("a session's cookie is in the log")
	}
}

func basicAs(user, password string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// A basicApp answers /me with the status that the password names, as eve.
type basicApp struct{ asked, served atomic.Int64 }

func (a *basicApp) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/me" {
		a.served.Add(1)
		return
	}
	a.asked.Add(1)
	_, password, _ := r.BasicAuth()
	status, _ := strconv.Atoi(password[:3])
	if r.Method != http.MethodGet || r.Header.Get("Cookie") != "" || r.URL.RawQuery != "" || r.Header.Get("X-Real-Ip") == "" {
		status = http.StatusTeapot
	}
	w.Header().Set("WWW-Authenticate", "Basic")
	w.WriteHeader(status)
	fmt.Fprint(w, `{"login":"eve"}`)
}

const verified = `logins: [{match: "* /", user: basic, verify: {get: /me, user: "json:login"}}]`

func TestVerify(t *testing.T) {
	app := &basicApp{}
	f := start(t, verified, app)
	for _, step := range []struct {
		user, password        string
		status, asked, served int
		event                 string
	}{
		{"mara", "401", 401, 1, 0, "login_failed"},
		{"mara", "200", 200, 1, 1, "login_inconclusive"},
		{"mara", "403", 200, 1, 1, "login_inconclusive"},
		{"mara", "503", 503, 1, 0, "login_inconclusive"},
		{"eve", "200", 200, 1, 1, "login_succeeded"},
		{"eve", "200", 200, 0, 1, "login_canceled"},
	} {
		before := len(f.log.String())
		got := f.proxy.Do("PUT /upload?token=a", "data", basicAs(step.user, step.password), "Cookie: session=a")
		asked, served, log := int(app.asked.Swap(0)), int(app.served.Swap(0)), f.log.String()[before:]
		if got.Status != step.status || asked != step.asked || served != step.served || !strings.Contains(log, step.event) ||
			(got.Header.Get("WWW-Authenticate") != "") != (served == 0) {
			t.Errorf("%+v: got %d %v, with %d asked and %d served, and %s", step, got.Status, got.Header, asked, served, log)
		}
	}

	// A password that was right a moment ago does not pass a lock.
	for i := range 15 {
		f.proxy.Do("GET /", "", basicAs("eve", "401"+strconv.Itoa(i)))
	}
	if got := f.proxy.Do("GET /", "", basicAs("eve", "200")).Status; got != 429 {
		t.Errorf("while locked, the right password gets %d", got)
	}

	f.upstream.Close()
	if got := f.proxy.Do("GET /", "", basicAs("odo", "401")).Status; got != 502 {
		t.Errorf("with the app down: got %d", got)
	}
	f.wantCounted(6)
}

func TestADryRunForwardsWhatVerifyRejects(t *testing.T) {
	app := &basicApp{}
	f := start(t, "dry_run: true\n"+verified, app)
	for i := range 10 {
		f.proxy.Do("GET /", "", basicAs("mara", "401"+strconv.Itoa(i)))
	}
	if f.wantCounted(5); app.served.Load() != 10 {
		t.Errorf("%d of 10 were forwarded", app.served.Load())
	}
}

func TestBasicBesideALooselySpelledFormIsRejected(t *testing.T) {
	f := start(t, formLogin+`  - {match: "* /", user: basic, success: {status: 200}}`, &app{})
	form := webtest.Form("username", "decoy", "password", "a")
	if got := f.proxy.Do("POST /api/../login", form, webtest.FormType, basicAs("mara", "guess")).Status; got != 400 {
		t.Errorf("got %d", got)
	}
}

func TestWarningsOfAWrongTest(t *testing.T) {
	for passwords, want := range map[string]string{
		"wrong": "many logins here and no success", "status403": "many logins here and no success",
		"right": "every login here has been a success", "right wrong": "",
	} {
		f := start(t, "dry_run: true\n"+formLogin, &app{})
		for range 40 {
			for password := range strings.FieldsSeq(passwords) {
				f.logIn("mara", password)
			}
		}
		log := f.log.String()
		if warnings := strings.Count(log, `msg=warning route="POST /login"`); warnings != min(1, len(want)) || !strings.Contains(log, want) {
			t.Errorf("%s: %d warnings, want %q", passwords, warnings, want)
		}
	}
}
