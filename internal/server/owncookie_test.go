package server_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestASuccessCanHaveToNameTheUser(t *testing.T) {
	// This app signs in whomever the password names.
	app := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "who", Value: url.PathEscape(r.FormValue("password"))})
	})
	for _, c := range []struct {
		placeholder, ignoreCase, typed, signedIn string
		want                                     bool
	}{
		{"{user}", "false", "mara", "mara", true},
		{"{user}", "false", "józef+1", "józef+1", true},
		{"{user}", "false", "mara", "eve", false},
		{"{user}", "false", "mara", "Mara", false},
		{"{user}", "true", "mara", "MARA", true},
		{"{user}", "true", "mara", "mára", false},
		{"{User}", "false", " e\u0301lise  Roy ", "Élise Roy", true},
		{"{User}", "false", "mara", "MARA", false},
		{"{User}", "false", "mara", "Ma ra", false},
	} {
		f := start(t, `guards: {login: {ignore_case: `+c.ignoreCase+`}}
logins: [{match: POST /login, user: "form:username", secret: "form:password", success: {cookie: "who=`+c.placeholder+`"}}]`, app)
		got := f.logIn(c.typed, c.signedIn).Cookie("slowdoor_device") != ""
		if failures, _ := f.counted(); got != c.want || (failures == 0) != c.want {
			t.Errorf("%+v: trust is %t, with %d failures", c, got, failures)
		}
	}
}

func TestVerifyCanAskAboutATokenAlone(t *testing.T) {
	f := start(t, `logins: [{match: "* /", secret: basic, verify: {get: /me, bearer: true}}]`,
		http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// It takes any Basic credentials, as an app would take a right password.
			if header := r.Header.Get("Authorization"); header != "Bearer to.k-en_" && !strings.HasPrefix(header, "Basic ") {
				w.WriteHeader(http.StatusUnauthorized)
			}
		}))
	for credentials, want := range map[[2]string]int{
		{"mara", "to.k-en_"}: 200, {"to.k-en_", ""}: 200, {"to.k-en_", "x-oauth-basic"}: 200,
		{"mara", "password"}: 401, {"to.k-en_", "password"}: 401, {"mara", "to.k-en_\r\n"}: 401,
	} {
		if got := f.proxy.Do("GET /repo", "", basicAs(credentials[0], credentials[1])).Status; got != want {
			t.Errorf("%q gets %d", credentials, got)
		}
	}
}
