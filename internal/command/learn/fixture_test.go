package learn_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/command/drill"
	"github.com/slowdoor/slowdoor/internal/command/learn"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/gate"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/server"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const (
	name          = "marabou"
	rightPassword = "Plum-Tractor"
	wrongPassword = "Pear-Harrow"
	jsonType      = "Content-Type: application/json"
)

// A site is an invented app, and how a client logs in to it.
type site struct {
	app   http.HandlerFunc
	logIn func(c webtest.Client, name, password string) webtest.Response
	paths string // a pattern for the paths that it has; empty if it answers on all
}

func (s site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if regexp.MustCompile(s.paths).MatchString(r.URL.Path) {
		s.app(w, r)
	} else {
		http.NotFound(w, r)
	}
}

func isRight(user, password string) bool {
	return (user == name || user == "eve") && password == rightPassword
}

// token returns a random text that the tests can recognise in learn's output.
func token() string { return "t0k" + rand.Text() }

func setCookie(w http.ResponseWriter, name string) string {
	value := token()
	http.SetCookie(w, &http.Cookie{Name: name, Value: value, Path: "/", HttpOnly: true})
	return value
}

func cookie(r *http.Request, name string) string {
	if c, err := r.Cookie(name); err == nil {
		return c.Value
	}
	return ""
}

func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusFound)
}

func page(w http.ResponseWriter, html string) {
	w.Header().Set("Content-Type", "text/html")
	_, _ = io.WriteString(w, "<!doctype html>"+html)
}

func reply(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func decode(r *http.Request) (members map[string]any) {
	_ = json.NewDecoder(r.Body).Decode(&members) // a bad body has no members
	return members
}

// post is a script that sends two fields, and any others, without getting a form first.
func post(target, nameField, passwordField string, others ...string) func(webtest.Client, string, string) webtest.Response {
	return func(c webtest.Client, name, password string) webtest.Response {
		return c.Do("POST "+target, webtest.Form(append([]string{nameField, name, passwordField, password}, others...)...), webtest.FormType)
	}
}

var (
	hiddenInput = regexp.MustCompile(`<input type=hidden name=(\S+) value="(.*?)">`)
	formAction  = regexp.MustCompile(`<form method=post action="(.*?)">`)
)

// submit sends a page's form with its hidden inputs.
func submit(c webtest.Client, html string, fields ...string) webtest.Response {
	for _, m := range hiddenInput.FindAllStringSubmatch(html, -1) {
		fields = append(fields, m[1], m[2])
	}
	return c.Do("POST "+formAction.FindStringSubmatch(html)[1], webtest.Form(fields...), webtest.FormType)
}

// browse is a browser that gets the form and fills it in.
func browse(target, nameField, passwordField string, others ...string) func(webtest.Client, string, string) webtest.Response {
	return func(c webtest.Client, name, password string) webtest.Response {
		return submit(c, c.Do("GET "+target, "").Body, append([]string{nameField, name, passwordField, password}, others...)...)
	}
}

// A session is learn in front of a site.
type session struct {
	site
	t        *testing.T
	client   webtest.Client
	watcher  *learn.Watcher
	progress webtest.Log
}

func watch(t *testing.T, s site, opts learn.Options) *session {
	upstream := httptest.NewServer(s)
	t.Cleanup(upstream.Close)
	l := &session{site: s, t: t}
	cfg, err := config.Load(config.Input{YAML: []byte("upstream: " + upstream.URL)})
	if err != nil {
		t.Fatal(err)
	}
	opts.Site = &cfg.Site
	opts.Progress = &l.progress
	l.watcher = learn.NewWatcher(opts)
	front := httptest.NewServer(l.watcher)
	t.Cleanup(front.Close)
	l.client = newClient(t, front.URL)
	return l
}

func newClient(t *testing.T, base string) webtest.Client {
	jar, _ := cookiejar.New(nil)
	return webtest.Client{T: t, Base: base, Jar: jar}
}

func (l *session) try(passwords ...string) *session {
	for _, password := range passwords {
		l.logIn(l.client, name, password)
	}
	return l
}

func (l *session) hasFound() bool {
	select {
	case <-l.watcher.Found():
		return true
	default:
		return false
	}
}

// result also checks that nothing that was typed or handed out has been printed.
func (l *session) result() *learn.Result {
	l.t.Helper()
	if !l.hasFound() {
		l.t.Fatalf("nothing has been learned:\n%s", l.progress.String())
	}
	result, err := l.watcher.Result(l.t.Context())
	if err != nil {
		l.t.Fatal(err)
	}
	printed := l.progress.String() + result.Settings
	l.t.Log(printed)
	for _, value := range []string{name, rightPassword, wrongPassword, "t0k"} {
		if strings.Contains(printed, value) {
			l.t.Errorf("%s has been printed", value)
		}
	}
	return result
}

// wantSettings compares the lines of the settings, but for comments, the upstream and names.
func wantSettings(t *testing.T, result *learn.Result, want string) {
	t.Helper()
	lines := func(text string) (kept []string) {
		for line := range strings.Lines(text) {
			if line = strings.Trim(line, "- \t\n"); !regexp.MustCompile(`^($|#|upstream:|logins:|names:)`).MatchString(line) {
				kept = append(kept, line)
			}
		}
		return kept
	}
	if diff := cmp.Diff(lines(want), lines(result.Settings)); diff != "" {
		t.Errorf("settings (-want +got):\n%s", diff)
	}
}

// wantDoubt checks that the one thing left unsettled has some words, or that there is none.
func wantDoubt(t *testing.T, result *learn.Result, words string) {
	t.Helper()
	if words == "" && len(result.Unsettled) > 0 || words != "" && (len(result.Unsettled) != 1 || !strings.Contains(result.Unsettled[0], words)) {
		t.Errorf("unsettled: %q, want %q", result.Unsettled, words)
	}
}

// A guardedSite is a real server with learned settings, in front of their site.
type guardedSite struct {
	site
	t       *testing.T
	base    string
	doors   gate.Settings
	log     webtest.Log
	clients int
}

func guard(t *testing.T, s site, result *learn.Result) *guardedSite {
	g := &guardedSite{site: s, t: t}
	cfg, err := config.Load(config.Input{YAML: []byte(result.Settings + "client_ip: {trusted_proxies: 127.0.0.1}\n"),
		Flags: map[string]string{"listen": "127.0.0.1:0", "api-listen": "127.0.0.1:0", "store": "memory"}})
	if err != nil {
		t.Fatal(err)
	}
	srv, err := server.Listen(app.Options{Config: cfg, Secrets: config.RandomSecrets(), Log: logs.New(&g.log, false, slog.LevelDebug)})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	var running sync.WaitGroup
	running.Go(func() {
		if err := srv.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		stop()
		running.Wait()
	})
	g.base, g.doors = "http://"+srv.ProxyAddress(), cfg.Settings
	return g
}

// stranger returns a client with an address of its own.
func (g *guardedSite) stranger() webtest.Client {
	g.clients++
	target, _ := url.Parse(g.base)
	front := webtest.ServeFront(g.t, &httputil.ReverseProxy{Transport: &http.Transport{DisableCompression: true, DisableKeepAlives: true}, Rewrite: forwardFrom(target, "198.18."+strconv.Itoa(g.clients)+".1")})
	return newClient(g.t, front)
}

func forwardFrom(target *url.URL, address string) func(*httputil.ProxyRequest) {
	return func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Set("X-Forwarded-For", address)
	}
}

func (g *guardedSite) successes() int { return strings.Count(g.log.String(), "login_succeeded") }

// wantCeiling checks that the right password is a success, and that wrong ones from
// many addresses then lock it out.
func (g *guardedSite) wantCeiling() {
	g.t.Helper()
	before := g.successes()
	if got := g.logIn(g.stranger(), name, rightPassword); g.successes() != before+1 {
		g.t.Errorf("the right password got %d, and was no success:\n%s", got.Status, g.log.String())
	}
	for i := range 10 {
		g.logIn(g.stranger(), name, "guess"+strconv.Itoa(i))
	}
	if got := g.logIn(g.stranger(), name, rightPassword); got.Status != http.StatusTooManyRequests {
		g.t.Errorf("after 10 guesses the right password got %d:\n%s", got.Status, g.log.String())
	}
}

func (g *guardedSite) wantDrillToPass() {
	g.t.Helper()
	page, _ := url.Parse(g.base)
	findings, err := drill.Account{URL: page, User: name, Password: rightPassword, Site: g.doors}.Run(g.t.Context())
	if err != nil {
		g.t.Fatal(err)
	}
	for _, f := range findings {
		if f.Outcome.Fails() {
			g.t.Error(f)
		}
	}
}
