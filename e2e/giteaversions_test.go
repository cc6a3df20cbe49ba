//go:build unix

package e2e_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// A forge stands in for a version of Gitea or Forgejo that the tests cannot run.
// It answers as that version's source does, on the routes where that differs from
// Gitea 1.25. Every name is an account, and ida has a second factor.
type forge struct {
	session, flash, codeHeader string
	scripted                   bool // it answers its pages' scripts with JSON

	mu    sync.Mutex
	spent map[string]bool // one-time codes
}

func (f *forge) redirect(w http.ResponseWriter, r *http.Request, to string) {
	if f.scripted && r.Header.Get("X-Gitea-Fetch-Action") != "" {
		answerJSON(w, http.StatusOK, `{"redirect":"`+to+`"}`)
		return
	}
	http.Redirect(w, r, to, http.StatusSeeOther)
}

func answerJSON(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json;charset=utf-8")
	w.WriteHeader(status)
	fmt.Fprint(w, body)
}

func (f *forge) newSession(w http.ResponseWriter) {
	http.SetCookie(w, &http.Cookie{Name: f.session, Value: rand.Text(), Path: "/"})
}

func (f *forge) signIn(w http.ResponseWriter, r *http.Request) {
	f.newSession(w)
	http.SetCookie(w, &http.Cookie{Name: "lang", Value: "en-US", Path: "/"})
	f.redirect(w, r, "/")
}

// spend takes any code that starts with 9, but only once.
func (f *forge) spend(code string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	fresh := strings.HasPrefix(code, "9") && !f.spent[code]
	f.spent[code] = true
	return fresh
}

func (f *forge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	right := r.FormValue("password") == appPassword
	switch path := r.URL.Path; {
	case path == "/user/login" && right && r.FormValue("user_name") == "ida":
		f.newSession(w)
		f.redirect(w, r, "/user/two_factor")
	case path == "/user/login" && right, path == "/user/two_factor" && f.spend(r.FormValue("passcode")):
		f.signIn(w, r)
	case path == "/user/openid/connect": // with no link pending
		f.newSession(w)
		f.redirect(w, r, "/user/login/openid")
	case path == "/user/settings/account" && r.FormValue("old_password") == appPassword:
		http.SetCookie(w, &http.Cookie{Name: f.flash, Value: "success%3DChanged"})
		f.redirect(w, r, path)
	case path == "/user/settings/account/delete" && f.scripted && right:
		answerJSON(w, http.StatusOK, `{"redirect":"/"}`)
	case path == "/user/settings/account/delete" && f.scripted:
		answerJSON(w, http.StatusBadRequest, `{"errorMessage":"Wrong password","renderFormat":"text"}`)
	case path == "/user/settings/account/delete" && right:
		f.redirect(w, r, "/")
	case strings.HasPrefix(path, "/api/v1/"):
		if user, password, _ := r.BasicAuth(); password == appPassword && (user != "ida" || f.spend(r.Header.Get(f.codeHeader))) {
			answerJSON(w, http.StatusOK, `{"login":"`+user+`"}`)
		} else {
			answerJSON(w, http.StatusUnauthorized, `{}`)
		}
	default:
		fmt.Fprint(w, "<!doctype html>The form again")
	}
}

func TestGiteaPresetAgainstStandIns(t *testing.T) {
	for name, f := range map[string]*forge{
		"Gitea 1.27":     {session: "i_like_gitea", flash: "gitea_flash", codeHeader: "X-Gitea-OTP", scripted: true},
		"Gitea after it": {session: "gitea_session", flash: "gitea_flash", codeHeader: "X-Gitea-OTP", scripted: true},
		"Forgejo":        {session: "session", flash: "flash", codeHeader: "X-Forgejo-OTP"},
	} {
		f.spent = map[string]bool{}
		app := httptest.NewServer(f)
		t.Cleanup(app.Close)
		for what, test := range map[string]func(*testing.T, *forge, door){
			"a code in an API call": testForgeAPICode,
			"a second factor":       testForgeSecondFactor,
			"account forms":         testForgeAccountForms,
		} {
			t.Run(name+"/"+what, func(t *testing.T) {
				c, p := guarded(t, app.URL, "--app", "gitea")
				test(t, f, door{c, p})
			})
		}
	}
}

const fetchAction = "X-Gitea-Fetch-Action: 1"

func testForgeAPICode(t *testing.T, f *forge, d door) {
	call := func(code string, address int) webtest.Response {
		return d.Do("POST /api/v1/user/repos", "{}", jsonType, basic("ida"), f.codeHeader+": "+code, from(address))
	}
	for i := range 12 {
		if got := call(strconv.Itoa(900_000+i), 1).Status; got != 200 {
			t.Fatalf("call %d with a fresh code gets %d", i, got)
		}
	}
	wantLock(t, 401, func(code string) webtest.Response { return call(code, 10+int(code[5]-'0')) })
}

func testForgeSecondFactor(t *testing.T, f *forge, d door) {
	code := func(code string, address int, header string) webtest.Response {
		session := d.logIn("ida", appPassword, from(address), header).Cookie(f.session)
		return d.Do("POST /user/two_factor", "passcode="+code, webtest.FormType, "Cookie: "+session, from(address), header)
	}
	headers := []string{"Accept: */*", fetchAction}
	for i, header := range headers {
		if got := code(strconv.Itoa(910_000+i), 1+i, header); got.Cookie(deviceCookie) == "" || d.lane("ida", 1+i) != "known" {
			t.Errorf("with %q, both factors get %d %v", header, got.Status, got.Header)
		}
	}
	wantLock(t, 200, func(guess string) webtest.Response {
		n := int(guess[5] - '0')
		return code(guess, 10+n, headers[n%2])
	})
}

func testForgeAccountForms(t *testing.T, f *forge, d door) {
	if d.Do("POST /user/openid/connect", "user_name=mara&password=x", webtest.FormType, fetchAction, from(1)); d.lane("mara", 1) != "stranger" {
		t.Error("a link that is not pending earns trust")
	}

	session := "Cookie: " + d.logIn("mara", appPassword, from(2), fetchAction).Cookie(f.session)
	post := func(path, field, password string, address int) webtest.Response {
		return d.Do("POST "+path, webtest.Form(field, password), webtest.FormType, session, from(address))
	}
	if post("/user/settings/account", "old_password", appPassword, 3); d.lane("mara", 3) != "known" {
		t.Error("a change of password is not seen as a success")
	}
	post("/user/settings/account/delete", "password", appPassword, 4) // it must leave all five guesses
	wantLock(t, map[bool]int{true: 400, false: 200}[f.scripted], func(password string) webtest.Response {
		return post("/user/settings/account/delete", "password", password, 10+int(password[5]-'0'))
	})
	if got := d.logIn("mara", appPassword, from(5)).Status; got != 429 {
		t.Errorf("those guesses have not spent the ceiling: %d", got)
	}
}

func TestGiteaWithRenamedCookies(t *testing.T) {
	g := startGiteaWith(t, "[session]\nCOOKIE_NAME = forge\n[security]\nCOOKIE_REMEMBER_NAME = forge_again\n", "mara", "ida")
	secret, d := g.enrolSecondFactor(t, "ida"), g.guarded(t)
	mara := d.logIn("mara", giteaPassword, from(1))
	if mara.Cookie("forge") == "" || mara.Cookie("forge_again") == "" || mara.Cookie(deviceCookie) == "" {
		t.Fatalf("the right password gets %d %v", mara.Status, mara.Header)
	}
	if got := d.logIn("ida", "x", from(1), "Cookie: "+mara.Cookie("forge")+"; "+mara.Cookie("forge_again")); got.Status != 200 {
		t.Errorf("in mara's session, a wrong password for ida gets %d", got.Status)
	}

	code := func(code string, address int) webtest.Response {
		session := d.logIn("ida", giteaPassword, from(address)).Cookie("forge")
		return d.Do("POST /user/two_factor", "passcode="+code, webtest.FormType, "Cookie: "+session, from(address))
	}
	if got := code(totp(secret, 1), 2).Status; got != 303 {
		t.Errorf("the right code gets %d", got)
	}
	wantLock(t, 200, func(guess string) webtest.Response { return code(guess, 10+int(guess[5]-'0')) })
}
