package drill_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/command/drill"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/server"
)

const (
	password = "correct horse&battery"

	formLogin = `
  - match: POST /login
    user: form:name
    secret: form:pass
    success: {status: [302], cookie: sid}`
	jsonLogin = `
  - match: POST /api/{tenant}/token
    when: {"json:grant": "^(password|secret)$"}
    user: json:auth.name
    secret: json:auth.pass
    success: {status: [201]}`
	basicLogin = `
  - match: "* /"
    user: basic
    verify: {get: /api/me}`
)

// A site is a small app with the one account mara. Its form's token works once.
type site struct {
	normalise func(name string) string
	wrongPage string
	extra     map[string]http.HandlerFunc
	tokens    sync.Map
	elapsed   atomic.Int64 // on the clock of the slowdoor before it
}

func (s *site) isRight(name, pass string) bool {
	if s.normalise != nil {
		name = s.normalise(name)
	}
	return name == "mara" && pass == password
}

func (s *site) logIn(w http.ResponseWriter, r *http.Request) {
	if !s.isRight(r.FormValue("name"), r.FormValue("pass")) {
		w.Header().Set("Cache-Control", "no-store")
		fmt.Fprint(w, cmp.Or(s.wrongPage, "wrong"))
		return
	}
	http.SetCookie(w, &http.Cookie{Name: "sid", Value: rand.Text()})
	http.Redirect(w, r, "/", http.StatusFound)
}

func (s *site) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /login", func(w http.ResponseWriter, _ *http.Request) {
		visitor, token := rand.Text(), rand.Text()
		s.tokens.Store(token, visitor)
		http.SetCookie(w, &http.Cookie{Name: "visitor", Value: visitor})
		fmt.Fprintf(w, `<form method=post action="?from=form"><input type=hidden name=csrf value=%s><input name=name><input type=password name=pass>
			<button name=do value=login></button><button name=cancel value=1></button></form>`, token)
	})
	mux.HandleFunc("POST /login", func(w http.ResponseWriter, r *http.Request) {
		visitor, _ := s.tokens.LoadAndDelete(r.FormValue("csrf"))
		if c, err := r.Cookie("visitor"); err != nil || c.Value != visitor || r.FormValue("do") != "login" || r.FormValue("cancel") != "" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		s.logIn(w, r)
	})
	mux.HandleFunc("POST /api/{tenant}/token", func(w http.ResponseWriter, r *http.Request) {
		var body struct {
			Grant string
			Auth  struct{ Name, Pass string }
		}
		if json.NewDecoder(r.Body).Decode(&body) != nil || body.Grant != "password" || !s.isRight(body.Auth.Name, body.Auth.Pass) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.WriteHeader(http.StatusCreated)
	})
	mux.HandleFunc("/api/me", func(w http.ResponseWriter, r *http.Request) {
		if name, pass, _ := r.BasicAuth(); !s.isRight(name, pass) {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	for pattern, h := range s.extra {
		mux.HandleFunc(pattern, h)
	}
	return mux
}

func load(t *testing.T, settings string, flags map[string]string) *config.Config {
	t.Helper()
	cfg, err := config.Load(config.Input{File: "slowdoor.yaml", YAML: []byte(settings), Flags: flags, Offline: flags == nil})
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// serve returns the URL of a slowdoor before the site.
func (s *site) serve(t *testing.T, settings string) string {
	t.Helper()
	upstream := httptest.NewServer(s.handler())
	t.Cleanup(upstream.Close)
	cfg := load(t, settings, map[string]string{"listen": "127.0.0.1:0", "api-listen": "127.0.0.1:0", "store": "memory", "upstream": upstream.URL})
	srv, err := server.Listen(app.Options{
		Config: cfg, Secrets: config.RandomSecrets(), Log: slog.New(slog.DiscardHandler),
		Now: func() time.Time { return time.Now().Add(time.Duration(s.elapsed.Load())) },
	})
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { _ = srv.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return "http://" + srv.ProxyAddress()
}

// drillAt returns the drill's lines, and then its error as a line.
func drillAt(ctx context.Context, t *testing.T, address, settings string) string {
	t.Helper()
	target, _ := url.Parse(address)
	findings, err := drill.Account{URL: target, User: "mara", Password: password, Site: load(t, settings, nil).Settings}.Run(ctx)
	var out strings.Builder
	for _, f := range findings {
		fmt.Fprintln(&out, f)
	}
	if err != nil {
		fmt.Fprintln(&out, "error:", err)
	}
	if strings.Contains(out.String(), "battery") {
		t.Errorf("the password is in the output:\n%s", &out)
	}
	return out.String()
}

// wantLines checks the output against one pattern for each of its lines.
func wantLines(t *testing.T, got string, lines ...string) {
	t.Helper()
	if !regexp.MustCompile(`^` + strings.Join(lines, `.*\n`) + `.*\n$`).MatchString(got) {
		t.Errorf("got:\n%swant:\n%s", got, strings.Join(lines, "\n"))
	}
}

func (s *site) drill(t *testing.T, served, drilled string) string {
	t.Helper()
	return drillAt(t.Context(), t, s.serve(t, served), drilled)
}

const (
	formHolds = `pass  POST /login \(form:pass\): locked, also to \d{2,} disguises`
	onlyNames = "\n    names: '[a-z]+'"
)

func TestSoundSettingsPassAtEveryKindOfDoor(t *testing.T) {
	settings := "logins:" + formLogin + onlyNames + "\n    session: sid" + jsonLogin + onlyNames + `
  - match: POST /code
    user: session:sid
    secret: form:code
    success: {status: [302]}
  - match: POST /old-login
    user: form:name
    secret: form:pass
    success: {status: [302]}` + basicLogin + onlyNames
	wantLines(t, (&site{normalise: stripTags}).drill(t, settings, settings),
		formHolds,
		`pass  POST /api/{user}/token \(json:auth.pass\): locked`,
		`skip  POST /code .*has a session already`,
		`skip  POST /old-login .*does not get in even before the lock \(status 404\)`,
		`pass  GET /api/me \(basic\): locked`)
}

func stripTags(name string) string { return regexp.MustCompile(`<.*?>`).ReplaceAllString(name, "") }

func TestASpellingThatTheAppRewritesGetsIn(t *testing.T) {
	got := (&site{normalise: stripTags}).drill(t, "logins:"+formLogin, "logins:"+formLogin)
	wantLines(t, got, `FAIL  POST /login \(form:pass\): got in with the name "m<b>ara"`, `skip .* spellings prove nothing`)
}

func TestADoorThatTheServerLacksGetsIn(t *testing.T) {
	// It comes first, so the drill has to find another at which to lock.
	got := new(site).drill(t, "logins:"+formLogin+onlyNames, "logins:"+jsonLogin+formLogin)
	wantLines(t, got, `FAIL  POST /api/{user}/token .*got in with no disguise`, formHolds)
}

func TestWaysAroundADoorAreNamed(t *testing.T) {
	s := &site{}
	s.extra = map[string]http.HandlerFunc{
		"/en/login": s.logIn,
		// Its answer is not the form's, but has the cookie.
		"/index.php": func(w http.ResponseWriter, r *http.Request) {
			if s.isRight(r.FormValue("name"), r.FormValue("pass")) {
				http.SetCookie(w, &http.Cookie{Name: "sid", Value: "1"})
			}
		},
		// Everyone gets this one, and it passes the success test.
		"/login/x": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Set-Cookie", "sid=guest")
			http.Redirect(w, r, "/", http.StatusFound)
		},
	}
	settings := "logins:" + formLogin + onlyNames
	wantLines(t, s.drill(t, settings, settings), `FAIL .* got in with /en before the path`, `FAIL .* got in with the path of index.php`)
}

func TestAWhenThatTheAppDoesNotNeedIsAHole(t *testing.T) {
	s := &site{}
	s.extra = map[string]http.HandlerFunc{"POST /do": s.logIn}
	settings := "logins:" + strings.Replace(formLogin, "/login", "/do", 1) + onlyNames + "\n    when: {'form:step': '^log-?in$'}"
	wantLines(t, s.drill(t, settings, settings), `FAIL .* the when's fields left out`, `FAIL .* values in upper case`, `FAIL .* a space after`)
}

func TestAnAccountThatCannotBeLockedFails(t *testing.T) {
	settings := "logins:" + formLogin
	const stillIn = `FAIL .*could not lock the account: the right password still gets in after 50`
	wantLines(t, new(site).drill(t, "dry_run: true\n"+settings, settings), stillIn)
	wantLines(t, new(site).drill(t, "{}", settings), stillIn)
	wantLines(t, new(site).drill(t, "refusal: {status: 200, body: no}\n"+settings, settings), `FAIL .*no refusal that these settings describe`)

	for _, tests := range []string{"success: {status: [200, 302]}", "neutral: {status: 200}\n    success: {status: 302}"} {
		uncounted := strings.Replace(settings, "success: {status: [302], cookie: sid}", tests, 1)
		wantLines(t, new(site).drill(t, uncounted, uncounted), `FAIL .*guesses are not counted`)
	}
}

func TestOtherPoliciesAndRefusals(t *testing.T) {
	for name, more := range map[string]string{
		"two names":     "guards: {login: {names_per_account: 2}}",
		"no lanes":      "guards: {login: {preset: layered}}",
		"own refusal":   "refusal: {status: 200, body: 'Wait {seconds} s, or {wait}.'}",
		"a limit":       "limits: [{name: all, match: '* /', rate: 100/second}]",
		"perfect copy":  "refusal: {status: 200, body: wrong}",
		"address alone": "guards: {login: {preset: layered, rules: {user_ip: off}}}",
	} {
		t.Run(name, func(t *testing.T) {
			settings := more + "\nlogins:" + formLogin + onlyNames
			got := new(site).drill(t, settings, settings)
			if !regexp.MustCompile("^"+formHolds).MatchString(got) || strings.Contains(got, "FAIL") || strings.Contains(got, "error") {
				t.Errorf("got:\n%s", got)
			}
		})
	}
}

func TestALockOnTheAddressDoesNotPassForTheNames(t *testing.T) {
	settings := "guards: {login: {preset: layered, rules: {ip: {max_failures: 3}}}}\nlogins:" + formLogin
	wantLines(t, (&site{normalise: stripTags}).drill(t, settings, settings), formHolds, `skip .* prove nothing.*"MARA".*"m<b>ara"`)
}

func TestALockThatEndsInventsNoHole(t *testing.T) {
	s, ended := &site{}, atomic.Int64{}
	s.extra = map[string]http.HandlerFunc{"/en/login": func(w http.ResponseWriter, _ *http.Request) {
		ended.Add(1)
		s.elapsed.Add(int64(48 * time.Hour))
		w.WriteHeader(http.StatusNotFound)
	}}
	settings := "logins:" + formLogin + onlyNames
	if wantLines(t, s.drill(t, settings, settings), formHolds); ended.Load() != 1 {
		t.Errorf("the lock ended %d times", ended.Load())
	}
}

func TestNothingPassesUnlessThePasswordGetsIn(t *testing.T) {
	settings := "logins:" + formLogin + onlyNames
	nobody := &site{normalise: strings.ToUpper}
	wantLines(t, nobody.drill(t, settings, settings), `skip .*does not get in even before the lock`, `error: the password got in at no door`)

	ignored := "logins: [{match: 'GET /', user: basic, success: {status: 200}}]"
	wantLines(t, new(site).drill(t, ignored, ignored), `skip .*the same without credentials`, `error: the password got in at no door`)

	address := new(site).serve(t, settings)
	wantLines(t, drillAt(t.Context(), t, address, settings), formHolds)
	wantLines(t, drillAt(t.Context(), t, address, settings), `error: .* locked already`)
}

func TestHintsSupplyTokens(t *testing.T) {
	s := &site{}
	s.extra = map[string]http.HandlerFunc{
		"GET /token/mara": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Set-Cookie", "c=from%2Fcookie")
			fmt.Fprint(w, `{"a": {"b": "from+json"}}`)
		},
		"POST /rpc/7": func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Token") == "from/cookie" && r.FormValue("token") == "from+json" && r.URL.Query().Get("as") == "mara" {
				s.logIn(w, r)
			}
		},
	}
	settings := "logins:" + strings.Replace(formLogin, "/login", "/rpc/{id}", 1) + onlyNames + `
    drill:
      page: /token/{user}
      request: POST /rpc/7?as={user}
      fields: {token: "{json:a.b}"}
      headers: {X-Token: "{cookie:c}"}` + jsonLogin + `
    drill: {skip: it takes a key}`
	wantLines(t, s.drill(t, settings, settings), `pass  POST /rpc/7`, `skip  POST /api/.*: it takes a key`)
}

func TestThePasswordGoesToNoOtherHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other host got a request") }))
	defer other.Close()
	s := &site{extra: map[string]http.HandlerFunc{
		"/form": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `<form action="%s/form"><input name=pass></form>`, other.URL)
		},
		"/redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
		},
	}}
	settings := "logins:" + strings.Replace(formLogin, "POST /login", "[POST /form, POST /redirect]", 1)
	wantLines(t, s.drill(t, settings, settings), `skip  POST /form`, `skip  POST /redirect`, `error: the password got in at no door`)
}

func TestADrillEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := &site{extra: map[string]http.HandlerFunc{"/en/login": func(http.ResponseWriter, *http.Request) { cancel() }}}
	wantLines(t, drillAt(ctx, t, s.serve(t, "logins:"+formLogin), "logins:"+formLogin), `error: context canceled`)
}

func TestClosedDoors(t *testing.T) {
	const closed = `
closed:
  - match: POST /legacy
    drill: {user: "form:name", secret: "form:pass", success: {status: 302}}
  - POST /rpc`
	s, settings := &site{}, "logins:"+formLogin+onlyNames
	s.extra = map[string]http.HandlerFunc{"/legacy": s.logIn, "/rpc": s.logIn}
	wantLines(t, s.drill(t, settings, settings+closed), formHolds, `FAIL  POST /legacy .*got in with no disguise`, `FAIL  POST /rpc: it is not closed`)
	// The app takes any method, and the settings close only one.
	got := s.drill(t, settings+closed, settings+closed)
	wantLines(t, got, formHolds, `(FAIL  POST /legacy .*\n)*FAIL  POST /legacy .*got in with PUT(.*\nFAIL  POST /legacy)*`, `pass  POST /rpc: closed`)

	settings += strings.ReplaceAll(closed, "POST /legacy", `"* /legacy"`)
	wantLines(t, s.drill(t, settings, settings), formHolds, `pass  POST /legacy .*: closed, also to \d{2,} `, `pass  POST /rpc: closed`)
}

func TestAnAppWithOnePassword(t *testing.T) {
	s := &site{normalise: func(string) string { return "mara" }}
	s.extra = map[string]http.HandlerFunc{"GET /enter": s.logIn}
	settings := "logins: [{match: GET /enter, user: 'fixed:admin', secret: 'query:pass', success: {status: 302}}]"
	wantLines(t, s.drill(t, settings, settings), `pass  GET /enter \(query:pass\): locked`)
}

func TestTheDoorsOfASimilarPresetAreTried(t *testing.T) {
	s := &site{}
	django := func(w http.ResponseWriter, r *http.Request) {
		if s.isRight(r.PostFormValue("username"), r.PostFormValue("password")) {
			w.Header().Set("Set-Cookie", "sessionid=1")
			http.Redirect(w, r, "/", http.StatusFound)
		}
	}
	s.extra = map[string]http.HandlerFunc{"/admin/login/{$}": django, "/accounts/login/{$}": django}
	settings := "logins: [{match: POST /accounts/login/, user: 'form:username', names: '[a-z]+', secret: 'form:password', success: {status: 302}}]"
	wantLines(t, s.drill(t, settings, settings), `pass  POST /accounts/login/`, `FAIL  POST /admin/login/ .*preset django: got in with no disguise`)
}
