package server_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slowdoor/slowdoor"
	running "github.com/slowdoor/slowdoor/internal/app"
	"github.com/slowdoor/slowdoor/internal/config"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/server"
	"github.com/slowdoor/slowdoor/internal/testkit/webtest"
)

const (
	asApp   = "Authorization: Bearer the-api-token-0123456789"
	asAdmin = "Authorization: Bearer the-admin-token-0123456789"

	behindProxy = "client_ip: {trusted_proxies: 127.0.0.1}\n"
	formLogin   = `logins:
  - match: POST /login
    user: form:username
    secret: form:password
    drop_cookies: [session]
    neutral: {status: 403}
    pending: {location: /second-factor}
    success: {status: [302], cookie: session}
`
)

// A fixture is a running server, on a clock that stands still unless moved.
type fixture struct {
	*server.Server
	t          *testing.T
	api, proxy webtest.Client
	upstream   *httptest.Server
	flags      map[string]string
	log        webtest.Log
	elapsed    atomic.Int64
	stop       func() // returns when the server has stopped
}

func start(t *testing.T, yaml string, app http.Handler) *fixture {
	t.Helper()
	f := &fixture{t: t}
	f.flags = map[string]string{"listen": "127.0.0.1:0", "api-listen": "127.0.0.1:0", "store": "memory"}
	if strings.Contains(yaml, "state_dir:") {
		f.flags["store"] = "disk"
	}
	if app != nil {
		f.upstream = httptest.NewServer(app)
		t.Cleanup(f.upstream.Close)
		f.flags["upstream"] = f.upstream.URL
	}
	cfg, err := f.load(yaml)
	if err != nil {
		t.Fatal(err)
	}
	secrets := config.RandomSecrets()
	secrets.Signing = []string{strings.Repeat("s", 32)} // as in the stored fixtures
	secrets.APIToken, secrets.AdminToken = strings.Fields(asApp)[2], strings.Fields(asAdmin)[2]
	f.Server, err = server.Listen(running.Options{
		Config: cfg, Secrets: secrets, Log: logs.New(&f.log, false, slog.LevelDebug),
		Now: func() time.Time { return time.Unix(1_900_000_000, f.elapsed.Load()) },
	})
	if err != nil {
		t.Fatal(err)
	}

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := f.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	f.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(f.stop)

	f.api = webtest.Client{T: t, Base: "http://" + f.APIAddress()}
	if cfg.HasProxy() {
		f.proxy = webtest.Client{T: t, Base: "http://" + f.ProxyAddress()}
	}
	return f
}

func (f *fixture) load(yaml string) (*config.Config, error) {
	return config.Load(config.Input{File: "slowdoor.yaml", YAML: []byte(yaml + "\n"), Flags: f.flags, Getenv: os.Getenv})
}

func (f *fixture) reload(yaml string) {
	f.App.Reload(func() (*config.Config, error) { return f.load(yaml) })
}

func (f *fixture) guard() *slowdoor.Guard { return f.App.Current().Top().Guards["login"].Guard }

func (f *fixture) advance(d time.Duration) { f.elapsed.Add(int64(d)) }

func (f *fixture) logIn(user, password string, headers ...string) webtest.Response {
	f.t.Helper()
	return f.proxy.Do("POST /login", webtest.Form("username", user, "password", password), append(headers, webtest.FormType)...)
}

// counted returns the failures and the attempts in flight that the ip rule holds.
func (f *fixture) counted() (failures, inFlight int) {
	page, err := f.guard().Entries(context.Background(), slowdoor.Query{All: true, Rule: "ip"})
	if err != nil {
		f.t.Error(err)
	}
	for _, e := range page.Entries {
		failures, inFlight = failures+e.Failures, inFlight+e.InFlight
	}
	return failures, inFlight
}

func (f *fixture) wantCounted(want int) {
	f.t.Helper()
	if failures, inFlight := f.counted(); failures != want || inFlight != 0 {
		f.t.Errorf("%d failures are counted and %d attempts are in flight, want %d and 0", failures, inFlight, want)
	}
}

// againstMara returns the failures that the ceiling holds against her name.
func (f *fixture) againstMara() (failures int) {
	page, err := f.guard().Entries(f.t.Context(), slowdoor.Query{All: true, Rule: "user", User: "mara"})
	if err != nil {
		f.t.Error(err)
	}
	for _, e := range page.Entries {
		failures += e.Failures
	}
	return failures
}

func (f *fixture) wantAgainstMara(want int) {
	f.t.Helper()
	if got := f.againstMara(); got != want {
		f.t.Errorf("%d failures are held against the name, want %d", got, want)
	}
}

func fromBot(n int) string { return fmt.Sprintf("X-Forwarded-For: 198.18.%d.1", n) }

// An app takes every request for a login, and answers as the password says.
type app struct {
	checks atomic.Int64
	gate   chan struct{} // if not nil, checks wait until it is closed
}

func (a *app) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	password := r.FormValue("password")
	if a.checks.Add(1); a.gate != nil {
		select {
		case <-a.gate:
		case <-r.Context().Done():
		}
	}
	w.Header().Set("Cache-Control", "max-age=300")
	redirect := func(to string, maxAge int) {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "new", MaxAge: maxAge})
		http.Redirect(w, r, to, http.StatusFound)
	}
	switch _, err := r.Cookie("session"); {
	case password == "right" || err == nil:
		redirect("/home", 0)
	case password == "first-factor":
		redirect("https://app.example/second-factor?next=/", 0)
	case password == "deleted-cookie":
		redirect("/home", -1)
	case password == "no-cookie":
		http.Redirect(w, r, "/home", http.StatusFound)
	case password == "crash":
		panic(http.ErrAbortHandler)
	case strings.HasPrefix(password, "status"):
		var status int
		_, _ = fmt.Sscanf(password, "status%d", &status) // the tests write it well
		w.WriteHeader(status)
	default:
		fmt.Fprint(w, "wrong name or password")
	}
}
