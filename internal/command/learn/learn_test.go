package learn_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slowdoor/slowdoor/internal/command/learn"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

// enter is the start of the entry for a form at /enter with the fields a and b.
const enter = `match: POST /enter
	when: {"form:b": .}
	user: form:a
	secret: form:b
	`

const apiEnter = `match: POST /api/enter
	when: {"json:who.y": .}
	user: json:who.x
	secret: json:who.y
	`

func TestShapesOfLogin(t *testing.T) {
	const hint = "\ndrill: {page: /enter}"
	for title, c := range map[string]struct {
		site        site
		opts        learn.Options
		want, doubt string
	}{
		"fields whose names say nothing": {site: plainSite(), want: enter + "success: {cookie: k}" + hint},
		"a script that never gets the form": {
			site: site{app: plainSite().app, logIn: post("/enter", "a", "b")}, want: enter + "success: {cookie: k}" + hint,
		},
		"no form at all": {site: formless(hasFields("a", "b"), post("/enter", "a", "b", "go", "Log in", "to", "/home")), want: enter + "success: {cookie: k}"},
		"multipart":      {site: multipartSite(), want: enter + "success: {cookie: k}"},
		"gzip in chunks": {site: packed(plainSite()), want: enter + "success: {cookie: k}" + hint},
		"names that mislead": {
			site: formless(hasFields("password", "username"), post("/enter", "password", "username")),
			want: "match: POST /enter\nwhen: {\"form:username\": .}\nuser: form:password\nsecret: form:username\nsuccess: {cookie: k}",
		},
		"a constant that is not the name": {
			site: formless(hasFields("a", "b"), post("/enter", "a", "b", "_skin", "dark")), want: enter + "success: {cookie: k}",
		},
		"a tie that only names break": {
			site:  formless(hasFields("user", "b"), post("/enter", "user", "b", "realm", "staff")),
			want:  strings.Replace(enter, "form:a", "form:user", 1) + "success: {cookie: k}",
			doubt: "form:user was chosen for what the field is called",
		},
		"a tie that --user breaks": {
			site: formless(hasFields("a", "b"), post("/enter", "a", "b", "_user", "staff")), opts: learn.Options{User: name},
			want: enter + "success: {cookie: k}",
		},

		"a CSRF token in the session": {
			site: (&sessionSite{csrf: true}).site(), want: enter + "neutral: {status: [403]}\nsuccess: {status: [302], cookie: sid}" + hint,
		},
		"a session that is enough": {
			site: (&sessionSite{trusting: true, alwaysSets: true}).site(), want: enter + "drop_cookies: [sid]\nsuccess: {status: [302], cookie: sid}" + hint,
		},
		"a session that is enough, and is needed": {
			site: (&sessionSite{csrf: true, trusting: true, alwaysSets: true}).site(), doubt: `says "logged in" to anyone`,
			want: enter + "neutral: {status: [403]}\nsuccess: {status: [302], cookie: sid}" + hint,
		},
		"a session, with no requests of its own": {
			site: (&sessionSite{csrf: true}).site(), opts: learn.Options{Passive: true}, doubt: "it is not known whether",
			want: enter + "success: {status: [302], cookie: sid}" + hint,
		},

		"both answers 200": {
			site: formSite(says(oddForm), says(`<a href="/bye">Log out</a>`)),
			want: enter + "failure: {body: \"type=password\"}\nsuccess: {status: [200], body: Log out}" + hint,
		},
		"both answers 200, in another language": {
			site: formSite(says(oddForm), says("Hallo")), doubt: "Only the failure has a text",
			want: enter + "failure: {body: \"type=password\"}\nsuccess: {status: [200]}" + hint,
		},
		"both redirects": {
			site: formSite(leadsTo("/enter?a="+name), leadsTo("/people/"+name)),
			want: enter + "failure: {location: /enter}\nsuccess: {status: [302]}" + hint,
		},
		"both redirects to one path": {
			site: formSite(leadsTo("/?oops=1"), leadsTo("/")),
			want: enter + "failure: {location: \"/?*oops*\"}\nsuccess: {status: [302]}" + hint,
		},
		"both redirects, and a flash message": {
			site: formSite(leadsTo("/enter", "flash"), leadsTo("/home", "flash", "k_"+name)), want: enter + "success: {cookie: \"k_*\"}" + hint,
		},
		"a cookie that is named after the host": {
			site: formSite(says(oddForm), func(w http.ResponseWriter, r *http.Request) {
				leadsTo("/home", "k-"+strings.NewReplacer(".", "-", ":", "-").Replace(r.Host))(w, r)
			}),
			want: enter + "success: {cookie: \"k-*\"}" + hint,
		},
		"a cookie that is named after the port": {
			site: formSite(says(oddForm), func(w http.ResponseWriter, r *http.Request) {
				_, port, _ := strings.Cut(r.Host, ":")
				leadsTo("/home", "k_"+port)(w, r)
			}),
			want: enter + "success: {cookie: \"k_*\"}" + hint,
		},
		"a failure that is a 500": {
			site: formSite(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(500) }, leadsTo("/home", "k")),
			want: enter + "failure: {status: [500]}\nsuccess: {cookie: k}" + hint,
		},

		"JSON with a token": {
			site: apiSite(200, `{"message":"no","data":null}`, `{"message":"yes","data":{"key":"TOKEN"}}`),
			want: apiEnter + `success: {status: [200], body: '"key":"'}`,
		},
		"JSON with a flag": {
			site: apiSite(200, `{"ok": false}`, `{"ok": true}`), want: apiEnter + `success: {status: [200], body: '"ok": true'}`,
		},
		"JSON with only a status": {site: apiSite(401, `{}`, `{}`), want: apiEnter + `success: {status: [200]}`},
		"a single page with a token in a header": {
			site: singlePageSite(),
			want: `match: POST /api/enter
				when: {"json:y": .}
				user: json:x
				secret: json:y
				neutral: {status: [403]}
				success: {status: [200], body: '"jwt": "'}
				drill: {page: /api/start, headers: {X-Guard: "{json:guard}"}}`,
		},
		"a query": {
			site: formless(hasFields("a", "b"), func(c webtest.Client, name, password string) webtest.Response {
				return c.Do("GET /enter?"+webtest.Form("a", name, "b", password), "")
			}),
			want: "match: GET /enter\nwhen: {\"query:b\": .}\nuser: query:a\nsecret: query:b\nsuccess: {cookie: k}",
		},
		"a token in the path": {
			site: formless(hasFields("a", "b"), func(c webtest.Client, name, password string) webtest.Response {
				return post("/flow/"+token(), "a", "b")(c, name, password)
			}),
			want: strings.Replace(enter, "POST /enter", `"POST /flow/{id}"`, 1) + "success: {cookie: k}",
		},
		"one script for everything": {
			site: scriptSite(),
			want: `guards: {login: {names_per_account: 2}}
				match: [POST /index.php, POST /]
				when: {"form:b": ., "form:a": .}
				user: form:a
				secret: form:b
				success: {cookie: "user_*"}
				drill: {page: "/index.php?do=login"}`,
		},

		"one password": {
			site: onePasswordSite(),
			want: "match: POST /unlock\nwhen: {\"form:b\": .}\nuser: fixed:app\nsecret: form:b\nsuccess: {cookie: k}\ndrill: {page: /unlock}",
		},
		"one password, and a constant": {
			site: formless(func(r *http.Request) bool { return r.FormValue("b") == rightPassword }, func(c webtest.Client, _, password string) webtest.Response {
				return post("/enter", "skin", "b")(c, "dark", password)
			}),
			want: strings.Replace(enter, "form:a", "fixed:app", 1) + "success: {cookie: k}",
		},
		"two steps, with the name in a hidden input": {
			site: twoStepSite(true), want: strings.Replace(enter, "/enter", "/second", 1) + "success: {cookie: k}\ndrill: {page: /second}",
		},
		"two steps, with the name in a session": {
			site: twoStepSite(false), doubt: "sent on an earlier page",
			want: `match: POST /second
				when: {"form:b": .}
				user: session:flow
				secret: form:b
				success: {cookie: k}
				drill: {skip: the name is sent on an earlier page}
				match: POST /first
				when: {"form:a": .}
				user: form:a
				pending: {status: [200]}
				session: flow
				drill: {skip: this page takes no password}`,
		},

		"Basic": {
			site: basicSite("PROPFIND /NAME/", func(w http.ResponseWriter, r *http.Request) int {
				if r.URL.Path == "/" {
					w.Header().Set("Location", "/start")
					return 302
				}
				return 200
			}),
			want: "match: \"* /\"\nuser: basic\nverify: {get: /start}",
		},
		"Basic, with no requests of its own": {
			site: basicSite("GET /files", func(http.ResponseWriter, *http.Request) int { return 200 }), opts: learn.Options{Passive: true},
			want: "match: \"* /\"\nuser: basic\nverify: {get: /files}",
		},
	} {
		t.Run(title, func(t *testing.T) {
			result := watch(t, c.site, c.opts).try(wrongPassword, rightPassword).result()
			wantSettings(t, result, c.want)
			wantDoubt(t, result, c.doubt)
			guard(t, c.site, result).wantCeiling()
		})
	}
}

func TestOtherFormsDoNotDerailIt(t *testing.T) {
	for title, s := range map[string]site{"with a form": plainSite(), "without": formless(hasFields("a", "b"), post("/enter", "a", "b"))} {
		t.Run(title, func(t *testing.T) {
			login := s.ServeHTTP
			s.paths = ""
			var visits atomic.Int64
			s.app = func(w http.ResponseWriter, r *http.Request) {
				switch q := r.FormValue("q"); {
				case r.URL.Path == "/search" && q == "cats":
					http.NotFound(w, r)
				case r.URL.Path == "/search":
					setCookie(w, "recent")
					page(w, "Results for "+q)
				case r.URL.Path == "/api/search":
					reply(w, 200, map[any]string{"cats": `{"hits":[]}`, "dogs": `{"hits":[1],"more":true}`}[decode(r)["q"]])
				case r.URL.Path == "/track":
					reply(w, 200, fmt.Sprintf(`{"n":%d}`, visits.Add(1)))
				case r.FormValue("l") == "xx":
					w.WriteHeader(http.StatusBadRequest)
				case r.FormValue("l") != "":
					http.SetCookie(w, &http.Cookie{Name: "l", Value: r.FormValue("l")})
					redirect(w, "/")
				default:
					login(w, r)
				}
			}
			l := watch(t, s, learn.Options{})
			noise := func() {
				for i, word := range []string{"cats", "dogs"} {
					l.client.Do("POST /search", "in=all&q="+word, webtest.FormType)
					l.client.Do("GET /search?in=all&q="+word, "")
					l.client.Do("POST /api/search", `{"in":"all","q":"`+word+`"}`, jsonType)
					l.client.Do("POST /track", `{"site":"shop","event":"`+word+`"}`, jsonType)
					l.client.Do("POST /enter", "l="+[]string{"xx", "de"}[i], webtest.FormType)
				}
				if l.hasFound() {
					t.Fatalf("it has taken another form for a login:\n%s", l.progress.String())
				}
			}
			noise()
			l.try(wrongPassword)
			noise()
			if settings := l.try(rightPassword).result().Settings; !strings.Contains(settings, "user: form:a\n") || !strings.Contains(settings, "secret: form:b\n") {
				t.Error("it has not found the login's fields")
			}
		})
	}
}

func TestLoginsInAnotherOrder(t *testing.T) {
	for title, s := range map[string]site{
		"a form":         plainSite(),
		"a session":      (&sessionSite{csrf: true}).site(),
		"both 200":       formSite(says(oddForm), says("Welcome")),
		"both redirects": formSite(leadsTo("/enter"), leadsTo("/home")),
		"JSON":           apiSite(200, `{"error":"no"}`, `{"key":"TOKEN"}`),
		"Basic":          basicSite("GET /", func(http.ResponseWriter, *http.Request) int { return 200 }),
	} {
		t.Run(title, func(t *testing.T) {
			l := watch(t, s, learn.Options{})
			if l.try(rightPassword, wrongPassword, wrongPassword+"2").hasFound() {
				t.Fatalf("it has taken a wrong password for the right one:\n%s", l.progress.String())
			}
			guard(t, s, l.try(rightPassword).result()).wantCeiling()
		})
	}
}

func TestABorrowedSessionEarnsNothing(t *testing.T) {
	for title, s := range map[string]*sessionSite{
		"dropped":    {trusting: true, alwaysSets: true},
		"told apart": {trusting: true, csrf: true},
	} {
		t.Run(title, func(t *testing.T) {
			app := s.site()
			result := watch(t, app, learn.Options{}).try(wrongPassword, rightPassword).result()
			wantDoubt(t, result, "")
			g := guard(t, app, result)
			eve := g.stranger()
			app.logIn(eve, "eve", rightPassword)
			if app.logIn(eve, name, "guess"); g.successes() != 1 {
				t.Errorf("want only eve's own success:\n%s", g.log.String())
			}
		})
	}
}

func TestThePathsOtherFormsAreLeftAlone(t *testing.T) {
	s := scriptSite()
	c := guard(t, s, watch(t, s, learn.Options{}).try(wrongPassword, rightPassword).result()).stranger()
	for _, body := range []string{"a=" + name, "b=new&again=new", "text=" + strings.Repeat("x", 100_000)} {
		if got := c.Do("POST /index.php?do=save", body, webtest.FormType); got.Status != 200 {
			t.Errorf("%.20s got %d", body, got.Status)
		}
	}
}

func TestNames(t *testing.T) {
	same := func(s string) string { return s }
	onlyASCII := func(s string) string { return regexp.MustCompile(`[^ -~]`).ReplaceAllString(s, "") }
	for title, c := range map[string]struct {
		typed             string
		normalise         func(string) string
		admitted, refused []string
	}{
		"names as they are":   {"mara", same, []string{"José", "Søren", "Łukasz", "ева", "李明"}, []string{`HQ\eve`}},
		"a domain":            {`CORP\mara`, same, []string{`HQ\eve`}, nil},
		"accents are folded":  {"mara", strings.NewReplacer("á", "a").Replace, []string{"José", "Dvořák", "ева"}, []string{"møra"}},
		"letters are dropped": {"mara", onlyASCII, nil, []string{"maяra", "maéra"}},
	} {
		t.Run(title, func(t *testing.T) {
			s := formless(func(r *http.Request) bool {
				return c.normalise(r.FormValue("a")) == c.typed && r.FormValue("b") == rightPassword
			}, post("/enter", "a", "b"))
			l := watch(t, s, learn.Options{})
			s.logIn(l.client, c.typed, wrongPassword)
			s.logIn(l.client, c.typed, rightPassword)
			g := guard(t, s, l.result())
			for want, names := range map[int][]string{
				401: append(c.admitted, c.typed, "Mary Ann", "o'brien", "a.b+c@mail-host.example", "x_1"),
				400: append(c.refused, "ma<b>ra", "mara!!", "User:mara", "mara%41", "mara&amp;", "mara\x00"),
			} {
				for _, name := range names {
					if got := s.logIn(g.stranger(), name, "guess"); got.Status != want {
						t.Errorf("%q got %d, want %d", name, got.Status, want)
					}
				}
			}
		})
	}
}

// TestWhatItWritesPassesTheDrill has apps that take their login in more ways than the one that is seen.
func TestWhatItWritesPassesTheDrill(t *testing.T) {
	at := func(paths string) func(*http.Request) bool {
		return func(r *http.Request) bool {
			return regexp.MustCompile(paths).MatchString(r.URL.Path) && hasFields("a", "b")(r)
		}
	}
	basicToo := func(r *http.Request) bool {
		user, password, _ := r.BasicAuth()
		return isRight(user, password) || at(`^/enter$`)(r)
	}
	anyScheme := func(r *http.Request) bool {
		_, credentials, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		r.Header.Set("Authorization", "Basic "+credentials)
		return basicToo(r)
	}
	for title, c := range map[string]struct {
		seen    string
		accepts func(*http.Request) bool
		want    string
	}{
		"any path":           {"/enter", at(``), "[POST /enter, POST /]"},
		"any directory":      {"/enter", at(`/enter$`), `"POST /{dirs...}/enter"`},
		"a language":         {"/enter", at(`^(/en|/fr)?/enter$`), `"POST /{language}/enter"`},
		"another language":   {"/fr/enter", at(`^(/en|/fr)?/enter$`), `"POST /{language}/enter", POST /enter`},
		"anything after it":  {"/enter", at(`^/enter($|/)`), `"POST /enter/{rest...}"`},
		"a front controller": {"/enter", at(`^(/index.php)?/enter$`), "POST /index.php/enter"},
		"Basic too":          {"/enter", basicToo, "user: basic"},
		"any scheme":         {"/enter", anyScheme, "closed:"},
	} {
		t.Run(title, func(t *testing.T) {
			s := formless(c.accepts, post(c.seen, "a", "b"))
			s.paths = ""
			result := watch(t, s, learn.Options{}).try(wrongPassword, rightPassword).result()
			if !strings.Contains(result.Settings, c.want) {
				t.Errorf("the settings lack %s", c.want)
			}
			guard(t, s, result).wantDrillToPass()
		})
	}
}

func TestACodeInTheFormIsASecretToo(t *testing.T) {
	const form = `<form method=post action="/enter"><input name=a><input type=password name=b><input name=c></form>`
	s := formSite(says(form), leadsTo("/home", "k"))
	l := watch(t, s, learn.Options{})
	for i, password := range []string{wrongPassword, rightPassword} {
		post("/enter", "a", "b", "c", fmt.Sprint(123456+i))(l.client, name, password)
	}
	if settings := l.result().Settings; !strings.Contains(settings, `secret: [form:b, "form:c?"]`) || !strings.Contains(settings, "user: form:a") {
		t.Error("the code is not among the secrets")
	}
}

func TestBasicWithNoPageToAsk(t *testing.T) {
	s := basicSite("POST /rpc", func(_ http.ResponseWriter, r *http.Request) int {
		if r.Method == http.MethodGet && r.URL.Path != "/public" {
			return 405
		}
		return 200
	})
	result := watch(t, s, learn.Options{}).try(wrongPassword, rightPassword).result()
	wantDoubt(t, result, "No page was found")
	g := guard(t, s, result)
	if got := basicSite("GET /public", nil).logIn(g.stranger(), name, "guess"); got.Status != 200 || g.successes() != 0 {
		t.Errorf("a page that ignores Basic got %d:\n%s", got.Status, g.log.String())
	}
	g.wantCeiling()
}

func TestAFailureThatTheClientCanSteer(t *testing.T) {
	s := formSite(func(w http.ResponseWriter, r *http.Request) {
		if r.Referer() != "" {
			redirect(w, r.Referer())
		} else {
			redirect(w, "/enter")
		}
	}, leadsTo("/home"))
	wantDoubt(t, watch(t, s, learn.Options{}).try(wrongPassword, rightPassword).result(), "Referer")
}

func TestAnswersThatAreAlike(t *testing.T) {
	l := watch(t, formSite(leadsTo("/home"), leadsTo("/home")), learn.Options{})
	if l.try(wrongPassword, rightPassword).hasFound() || !strings.Contains(l.progress.String(), "cannot tell the two answers apart") {
		t.Errorf("it says:\n%s", l.progress.String())
	}
}

func TestALoginThatTheProxyWouldRefuse(t *testing.T) {
	s := apiSite(401, `{}`, `{}`)
	s.logIn = func(c webtest.Client, name, password string) webtest.Response {
		return c.Do("POST /api/enter", fmt.Sprintf(`{"who":{"x":%q,"y":%q}}`, name, password), "Content-Type: text/plain")
	}
	l := watch(t, s, learn.Options{}).try(wrongPassword, rightPassword)
	if _, err := l.watcher.Result(t.Context()); err == nil || !strings.Contains(err.Error(), "415") {
		t.Errorf("got %v", err)
	}
}

func TestPresets(t *testing.T) {
	like := func(session string) site {
		return site{logIn: post("/accounts/login/", "username", "password"), app: func(w http.ResponseWriter, r *http.Request) {
			if hasFields("username", "password")(r) {
				leadsTo("/home", session)(w, r)
			}
		}}
	}
	for title, c := range map[string]struct {
		site site
		opts learn.Options
		want string
	}{
		"the preset's login": {like("sessionid"), learn.Options{}, "django"},
		"unless asked":       {like("sessionid"), learn.Options{NoPreset: true}, ""},
		"another cookie":     {like("sid"), learn.Options{}, ""},
	} {
		t.Run(title, func(t *testing.T) {
			result := watch(t, c.site, c.opts).try(wrongPassword, rightPassword).result()
			if result.Preset != c.want || strings.Contains(result.Settings, "\napp: django\n") != (c.want != "") {
				t.Errorf("the preset is %q, want %q", result.Preset, c.want)
			}
			guard(t, c.site, result).wantCeiling()
		})
	}
}

func TestItsOwnRequests(t *testing.T) {
	for passive, most := range map[bool]int64{true: 0, false: 30} {
		s := (&sessionSite{csrf: true, trusting: true}).site()
		var posts, failures atomic.Int64
		inner := s.app
		s.app = func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				posts.Add(1)
			}
			if r.FormValue("a") == name && r.FormValue("b") != rightPassword {
				failures.Add(1)
			}
			inner(w, r)
		}
		watch(t, s, learn.Options{Passive: passive}).try(wrongPassword, rightPassword).result()
		if posts.Load()-2 > most || failures.Load() > 2 {
			t.Errorf("passive %v: %d logins in all, and %d failures for the account", passive, posts.Load(), failures.Load())
		}
	}
}
