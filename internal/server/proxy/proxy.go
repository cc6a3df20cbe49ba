// Package proxy guards the logins of an app that cannot be changed. It sits in
// front, since only there are both the user's name and the outcome visible.
// Everything that is not a login streams through, within its limits.
package proxy

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/httpguard"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/route"
	"github.com/slowdoor/slowdoor/internal/server/limits"
	"github.com/slowdoor/slowdoor/internal/server/notes"
	"github.com/slowdoor/slowdoor/internal/web"
)

// Config configures a proxy.
type Config struct {
	Upstream *url.URL
	Logins   []Login
	Limits   *limits.Set
	Guards   map[string]*slowdoor.Guard
	ClientIP *clientip.Resolver
	Sessions *notes.Book
	CORS     web.CORSOrigins
	Keys     *keyring.Ring // for what the challenge page carries
	Breach   Breach
	DryRun   bool // the whole server's

	// MinFailure is the least time that a failed or refused login takes.
	MinFailure time.Duration
	Log        *slog.Logger
}

// A Proxy is the handler in front of the app.
type Proxy struct {
	*lasting
	cfg   Config
	plain httputil.ReverseProxy

	doors          []*door // one for each login
	basicDoor      *door   // one that reads Basic, if any does
	sessionCookies []string
	verified       recent
}

// lasting is what outlives a change of settings.
type lasting struct {
	transport      *http.Transport
	loginTransport *http.Transport

	stopping       context.Context
	stop           context.CancelFunc
	logins         sync.RWMutex // each login in flight holds it for reading
	warnOfSpelling sync.Once
	lookups        atomic.Int64 // of passwords, in the background
}

// New returns a proxy with no settings yet. Call [Proxy.With] for one that serves.
func New() *Proxy {
	l := &lasting{transport: newTransport(), loginTransport: newTransport()}
	// On a fresh connection a login is never sent twice, and never lost to an
	// idle connection that the app has just closed, which would count as a failure.
	l.loginTransport.DisableKeepAlives = true
	l.stopping, l.stop = context.WithCancel(context.Background())
	return &Proxy{lasting: l}
}

// With returns a proxy with new settings. It shares p's connections to the app,
// and closing either closes both.
func (p *Proxy) With(cfg Config) *Proxy {
	next := &Proxy{lasting: p.lasting, cfg: cfg}
	next.plain = next.newReverseProxy()
	for _, login := range cfg.Logins {
		d := &door{Login: login, guard: cfg.Guards[login.Guard]}
		next.doors = append(next.doors, d)
		if login.Fields.Uses(credential.Basic) && (next.basicDoor == nil || next.basicDoor.DryRun) {
			next.basicDoor = d
		}
		if login.Session != "" && !slices.Contains(next.sessionCookies, login.Session) {
			next.sessionCookies = append(next.sessionCookies, login.Session)
		}
	}
	return next
}

// Close gives up on the logins that the app has not answered, and returns when
// they have been settled as failures.
func (p *Proxy) Close() {
	p.stop()
	p.logins.Lock()
	defer p.logins.Unlock()
	p.transport.CloseIdleConnections()
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	web.SetBodyTimeout(w, r, web.StallTimeout)
	if r.URL.Opaque != "" || r.Method == http.MethodConnect {
		web.WriteDetail(w, http.StatusBadRequest, "The request must be for a path.")
		return
	}
	p.cfg.CORS.Allow(w, r) // until the app answers
	path := route.ReadPath(r.URL)
	p.cfg.Limits.Around(r.Method, path, p.cfg.ClientIP, func(w http.ResponseWriter, r *http.Request) {
		p.serve(w, r, p.match(r, path))
	}).ServeHTTP(w, r)
}

// UnlockPath is the one path that is the proxy's own, and not the app's.
const UnlockPath = "/.slowdoor/unlock"

func (p *Proxy) serveUnlock(w http.ResponseWriter, r *http.Request) {
	web.SetBodyTimeout(w, r, web.SmallBodyTimeout)
	guard := cmp.Or(p.cfg.Guards[r.URL.Query().Get("guard")], p.cfg.Guards["login"])
	onError := func(_ *http.Request, err error) { p.logGuardError(err) }
	httpguard.Login{Guard: guard, ClientIP: p.cfg.ClientIP, OnError: onError}.Unlock(w, r)
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request, m matches) {
	if r.URL.Path == UnlockPath {
		p.serveUnlock(w, r)
		return
	}
	if p.basicDoor != nil {
		rd := reading{proxy: p, http: r}
		if err := credential.NewRequest(r).CheckAuthorization(); err != nil {
			if rd.reject(p.basicDoor, err); !p.basicDoor.DryRun {
				web.WriteDetail(w, err.Status, err.Detail)
				return
			}
		}
	}
	if len(m.candidates) == 0 && len(m.neighbours) == 0 && m.newPassword == nil {
		forward(p.plain, w, r)
		return
	}

	// Reading the credentials replaces the body, and a handler must leave the
	// request that it was given as it is.
	r = r.Clone(r.Context())
	web.SetBodyTimeout(w, r, web.SmallBodyTimeout)
	request := credential.NewRequest(r)
	if slices.ContainsFunc(m.candidates, func(c claim) bool { return c.Fields.Uses(credential.Form) && !c.DryRun }) && !p.restoreLogin(r, request) {
		web.MessagePage(w, http.StatusBadRequest, "This page has expired", "Go back to the login, and try again.")
		return
	}
	rd := reading{proxy: p, http: r, request: request}
	ahead, login := rd.logins(m)
	if rd.rejected != nil && !rd.rejected.by.DryRun {
		web.WriteDetail(w, rd.rejected.Status, rd.rejected.Detail)
		return
	}
	if ahead != nil && !p.verify(w, r, ahead) {
		return
	}
	switch {
	case m.newPassword != nil && p.refusesNewPassword(r, request, m.newPassword):
		refuseBreached(w, r, "Go back and choose another.")
	case login != nil:
		p.serveLogin(w, r, login)
	default:
		forward(p.plain, w, r)
	}
}
