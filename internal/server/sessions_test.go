package server_test

import (
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// promptingApp asks for a code after any password but "quiet", and refuses every
// code. It sets a new session cookie only if the query asks for one.
func promptingApp() http.HandlerFunc {
	var sessions atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("new") {
			http.SetCookie(w, &http.Cookie{Name: "sid", Value: fmt.Sprint("new", sessions.Add(1))})
		}
		if password := r.FormValue("password"); password != "" && password != "quiet" {
			http.Redirect(w, r, "/code", http.StatusFound)
		}
	}
}

func TestNewSessionsBringNoNewBudgetForCodes(t *testing.T) {
	var f *fixture
	logIn := func(target, user, password, cookie string) string {
		form := webtest.Form("username", user, "password", password)
		return f.proxy.Do("POST "+target, form, webtest.FormType, "Cookie: "+cookie).Cookie("sid")
	}
	replace := func(cookie string) string { return f.proxy.Do("GET /?new", "", "Cookie: "+cookie).Cookie("sid") }

	// Each way gets a cookie and a name that have not been used, and returns a session.
	for name, way := range map[string]func(cookie, decoy string) string{
		"no login here has begun it":  func(cookie, _ string) string { return cookie },
		"its cookie has another name": func(cookie, _ string) string { return "my_" + cookie },
		"it has replaced a decoy's": func(cookie, decoy string) string {
			logIn("/login", decoy, "a", cookie)
			return replace(cookie)
		},
		"a decoy follows": func(cookie, decoy string) string {
			logIn("/login", "mara", "a", cookie)
			logIn("/login", decoy, "a", cookie)
			return cookie
		},
		"a decoy goes first": func(cookie, decoy string) string {
			logIn("/login", decoy, "a", cookie)
			logIn("/login", "mara", "quiet", cookie)
			return cookie
		},
		"the login has begun it quietly": func(_, decoy string) string {
			cookie := logIn("/login?new", "mara", "quiet", "other=1")
			logIn("/login", decoy, "a", cookie)
			return cookie
		},
		"the login has it twice": func(cookie, decoy string) string {
			logIn("/login", "mara", "quiet", "sid=other; "+cookie)
			logIn("/login", decoy, "a", cookie)
			return cookie
		},
		"it is replaced before the decoy": func(cookie, decoy string) string {
			logIn("/login", "mara", "quiet", cookie)
			return logIn("/login?new", decoy, "a", replace(cookie))
		},
	} {
		f = start(t, twoFactors, promptingApp())
		code := func(cookie string) int {
			return f.proxy.Do("POST /code", "code=1", webtest.FormType, "Cookie: "+cookie).Status
		}
		for i := range 7 {
			if got := code(way("sid=s"+strconv.Itoa(i), "decoy"+strconv.Itoa(i))); (got == 429) != (i >= 5) {
				t.Errorf("%s: code %d gets %d", name, i+1, got)
			}
		}
		logIn("/login", "odo", "quiet", "sid=honest")
		logIn("/login", "Odo", "a", "sid=honest")
		if got := code("sid=honest"); got != 200 {
			t.Errorf("%s: someone else's code gets %d", name, got)
		}
	}
}

func TestALoginWithTooManySessionsToNoteReachesTheAppWithNone(t *testing.T) {
	f := start(t, twoFactors, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Cookie")) }))
	if got := f.logIn("mara", "a", "Cookie: sid=1; sid=2; a=b; sid=3; sid=4; sid=5").Body; got != "a=b" {
		t.Errorf("the app gets %q", got)
	}
}
