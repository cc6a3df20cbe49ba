package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const identifying = formLogin + "identify: {get: /me, account: json:name, id: json:id, email: json:email, verified: json:checked}\n"

// profiles is an app whose session is the name that was typed, and whose page /me has that name's profile.
type profiles struct {
	mu     sync.Mutex
	byName map[string]string
	asked  []http.Header
}

func profile(id int, name, email string) string {
	return fmt.Sprintf(`{"id":%d,"name":%q,"email":%q,"checked":true}`, id, name, email)
}

func (p *profiles) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch session, _ := r.Cookie("session"); {
	case r.URL.Path == "/me" && session.Value == "overloaded":
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/me":
		p.asked = append(p.asked, r.Header)
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "from-the-question"})
		fmt.Fprint(w, p.byName[session.Value])
	case r.FormValue("password") == "right":
		http.SetCookie(w, &http.Cookie{Name: "session", Value: r.FormValue("username") + r.FormValue("as")})
		http.Redirect(w, r, "/", http.StatusFound)
	}
}

func (p *profiles) questions() []http.Header {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.asked)
}

func (f *fixture) learned(name string) slowdoor.Account {
	account, err := f.guard().Account(f.t.Context(), slowdoor.Login{User: name})
	if err != nil {
		f.t.Fatal(err)
	}
	return account
}

func TestTheAppIsAskedWithItsOwnSessionAlone(t *testing.T) {
	app := &profiles{byName: map[string]string{"kofi": profile(7, "kofi", "kofi@example.org")}}
	f := start(t, behindProxy+identifying, app)
	f.logIn("kofi", "wrong", fromBot(1))
	for range 3 {
		got := f.logIn("kofi", "right", fromBot(1), "Cookie: theirs=1", "X-Theirs: 1", "Authorization: Bearer theirs", "User-Agent: theirs (Linux) Firefox/1")
		if got.Status != 302 || got.Cookie("session") != "session=kofi" {
			t.Fatalf("the login gets %d %v", got.Status, got.Header)
		}
	}
	if asked := app.questions(); len(asked) != 1 || asked[0].Get("Cookie") != "session=kofi" || strings.Contains(strings.ToLower(fmt.Sprint(asked)), "theirs") {
		t.Errorf("the app was asked with %v", asked)
	}
	if a := f.learned("kofi@example.org"); a.Name != "kofi" || a.Devices[0].Name != "Firefox on Linux" {
		t.Errorf("the account is %+v", a)
	}
}

func TestASessionThatTheClientSentIsNotAskedAbout(t *testing.T) {
	app := &profiles{byName: map[string]string{"kofi": profile(7, "kofi", "kofi@example.org")}}
	f := start(t, strings.Replace(identifying, "    drop_cookies: [session]\n", "", 1), app)
	if got := f.logIn("kofi", "right", "Cookie: session=kofi"); got.Status != 302 || len(app.questions()) != 0 {
		t.Errorf("the login gets %d, after the questions %v", got.Status, app.questions())
	}
}

func TestALoginSucceedsWhateverTheAppSaysOfIt(t *testing.T) {
	for name, c := range map[string]struct {
		me     http.HandlerFunc
		logged bool
	}{
		"a redirect": {func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/me", http.StatusFound) }, true},
		"a crash":    {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, true},
		"no answer":  {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, true},
		"a visitor":  {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, profile(0, "guest", "guest@example.org")) }, true},
		"no end": {func(w http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				fmt.Fprint(w, strings.Repeat("[", 1<<16))
			}
		}, true},
		"an unverified address": {func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, strings.Replace(profile(7, "kofi", "mara@example.org"), "true", "false", 1))
		}, false},
		"two addresses": {func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, profile(7, "kofi", "a@example.org, b@example.org"))
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mux := http.NewServeMux()
			mux.Handle("/login", &app{})
			mux.Handle("/me", c.me)
			f := start(t, identifying, mux)
			if got := f.logIn("kofi", "right"); got.Status != 302 || got.Cookie(deviceCookie) == "" {
				t.Errorf("the login gets %d %v", got.Status, got.Header)
			}
			if a := f.learned("kofi"); len(a.Names) != 1 || a.Email != "" || strings.Contains(f.log.String(), "msg=identify_failed guard=login user=kofi get=/me") != c.logged {
				t.Errorf("the account is %+v, and the log\n%s", a, f.log.String())
			}
		})
	}
}

func TestAPageIsReadByItsStructure(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/login", &app{})
	mux.HandleFunc("/me", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<textarea><b id=name>mara</b></textarea><b id=name> k&amp;o </b><i>a@example.org</i><i>b@example.org</i>`)
	})
	f := start(t, formLogin+`identify: {get: /me, account: "html:#name", email: "html:i", verified: always}`, mux)
	if f.logIn("kofi", "right"); f.learned("kofi").Name != "k&o" || f.learned("kofi").Email != "" {
		t.Errorf("the account is %+v", f.learned("kofi"))
	}
}

func TestABlockOnAnotherNameWithholdsTheSession(t *testing.T) {
	f := start(t, identifying, &profiles{byName: map[string]string{"kofi@example.org": profile(7, "kofi", "kofi@example.org")}})
	f.api.Do("POST /api/v0/blocks", `{"user":"kofi","expires_in":90}`, asAdmin)
	if got := f.logIn("kofi@example.org", "right"); got.Status != f.logIn("kofi", "right").Status || got.Status == 302 || got.Header["Set-Cookie"] != nil {
		t.Errorf("the login gets %d %v", got.Status, got.Header)
	}
}

// The mail site's users_file has mara and odo, and nobody else.
func TestWhereAConfirmationGoes(t *testing.T) {
	s := startMailSite(t, identifying+"confirm: always\n", &profiles{byName: map[string]string{
		"kofi":             profile(7, "kofi", "kofi@example.org"),
		"Kofi@example.org": profile(7, "kofi", "kofi@example.org"),
		"kofi@example.net": profile(7, "kofi", "kofi@example.org"),
		"mara":             profile(1, "mara", "other@example.org"),
		"mara_":            profile(8, "mara_", "eve@example.org"),
		"ida@example.org":  profile(9, "ida@example.org", "thief@example.org"),
	}})
	for typed, want := range map[string]string{
		"kofi": "kofi@example.org", "Kofi@example.org": "kofi@example.org", "mara": "mara@example.org", "mara_": "eve@example.org", "ida@example.org": "ida@example.org",
	} {
		if _, mail := s.hold(typed); mail.to != want {
			t.Errorf("the mail about %s goes to %s", typed, mail.to)
		}
	}
	s.wantShown(s.logIn("kofi@example.net", "right", asBrowser), 403, "exact name")

	// Under another spelling of the route, the app may have answered with the client's own session.
	s.wantShown(s.proxy.Do("POST //login", "username=ko&as=fi&password=right", "Content-Type: application/x-www-form-urlencoded", asBrowser), 403, "exact name")
	if len(s.confirmations) != 0 {
		t.Errorf("a mail has gone to %s", (<-s.confirmations).to)
	}
}

func TestAnAppInTroubleSkipsNoConfirmation(t *testing.T) {
	s := startMailSite(t, identifying+"confirm: always\n", &profiles{})
	if got := s.logIn("overloaded", "right", asBrowser); got.Status != 503 || got.Cookie("session") != "" {
		t.Errorf("the login gets %d %v", got.Status, got.Header)
	}
}

func TestANamesFormerOwnerGetsNoMailAboutItsNext(t *testing.T) {
	s := startMailSite(t, identifying+"confirm: always\n", &profiles{byName: map[string]string{"kofi": profile(8, "kofi", "")}})
	if _, err := s.guard().TrustAs(t.Context(), slowdoor.Login{User: "kofi"}, slowdoor.Identity{Account: "kofi", ID: "7", Email: "kofi@example.org"}); err != nil {
		t.Fatal(err)
	}
	if got := s.logIn("kofi", "right", asBrowser); got.Status != 302 || len(s.confirmations) != 0 || s.learned("kofi").ID != "8" {
		t.Errorf("the login gets %d, after %d mails", got.Status, len(s.confirmations))
	}
}

func TestAProfileNeitherMarksAnotherNorSpendsTheirMails(t *testing.T) {
	app := &profiles{byName: map[string]string{
		"kofi": profile(7, "kofi", "kofi@example.org"), "kofi@example.org": profile(7, "kofi", "kofi@example.org"),
		"eve": profile(8, "eve", "_kofi@example.org"), "ola": profile(9, "ola", "kofi@example.org"),
	}}
	s := startMailSite(t, identifying, app)
	s.logIn("kofi", "right", fromBot(1))
	settings := s.App.Current().Top().Guards["login"].Settings
	confirm := func(when slowdoor.Confirm) {
		if settings.Confirm = when; s.guard().Update(settings) != nil {
			t.Fatal("the guard cannot be changed")
		}
	}
	confirm(slowdoor.ConfirmAlways)
	for range 5 {
		s.hold("eve", fromBot(2))
		s.hold("ola", fromBot(2))
	}
	confirm(slowdoor.ConfirmWaves)
	if got := s.logIn("kofi@example.org", "right", fromBot(3)).Status; got != 302 {
		t.Errorf("their held logins have marked his address, which gets %d", got)
	}

	confirm(slowdoor.ConfirmAlways)
	s.hold("kofi", fromBot(4))
	confirm(slowdoor.ConfirmWaves)
	s.hold("kofi@example.org", fromBot(5)) // his own has marked it
}

func TestTheOutcomesEmailGetsTheConfirmation(t *testing.T) {
	s := startMailSite(t, "confirm: always\n", nil)
	for _, user := range []string{"kofi", "kofi@corp.example"} {
		begun := webtest.Decode[struct{ Attempt string }](t, s.api.Do("POST /api/v0/attempts", fmt.Sprintf(`{"user":%q,"ip":"192.0.2.1"}`, user), asApp))
		got := s.api.Do("POST /api/v0/attempts/"+begun.Attempt, `{"outcome":"success","confirm":true,"email":"kofi@example.org"}`, asApp)
		if !strings.Contains(got.Body, `"held":true`) || (<-s.confirmations).to != "kofi@example.org" {
			t.Errorf("%s gets %d %s, or the mail goes elsewhere", user, got.Status, got.Body)
		}
	}
}
