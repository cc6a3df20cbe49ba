// Package proxy guards the logins of an app that cannot be changed. It sits in
// front, since only there are both the user's name and the outcome visible.
// Everything that is not a login streams through, within its limits.
package proxy

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/deadline"
	"github.com/slowdoor/slowdoor/internal/limits"
	"github.com/slowdoor/slowdoor/internal/reply"
	"github.com/slowdoor/slowdoor/internal/route"
)

// A Login describes one place where the app checks a secret.
type Login struct {
	Match  []route.Pattern
	Guard  string
	Fields credential.Fields

	// DropCookies are kept from the app, so that it cannot answer "logged in"
	// on the strength of a session that is someone else's.
	DropCookies []string

	// The app's answer is tested in this order. Anything else is a failure.
	Neutral *Test // the secret was not checked
	Pending *Test // it was right, but does not yet prove the user
	Success *Test

	// DryRun forwards, uncounted, the requests that cannot be read safely.
	DryRun bool
}

// Config configures a proxy.
type Config struct {
	Upstream *url.URL
	Logins   []Login
	Limits   *limits.Set
	Guards   map[string]*slowdoor.Guard
	ClientIP *clientip.Resolver
	Log      *slog.Logger
}

// A Proxy is the handler in front of the app.
type Proxy struct {
	*lasting
	cfg   Config
	plain httputil.ReverseProxy
}

// lasting is what outlives a change of settings.
type lasting struct {
	transport      *http.Transport
	loginTransport *http.Transport

	stopping       context.Context
	stop           context.CancelFunc
	logins         sync.RWMutex // each login in flight holds it for reading
	warnOfSpelling sync.Once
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
	deadline.ForBody(w, r, deadline.Stall)
	if r.URL.Opaque != "" || r.Method == http.MethodConnect {
		reply.Detail(w, http.StatusBadRequest, "The request must be for a path.")
		return
	}
	path := route.ReadPath(r.URL)
	p.cfg.Limits.Around(r.Method, path, p.cfg.ClientIP, func(w http.ResponseWriter, r *http.Request) {
		p.serve(w, r, p.match(r, path))
	}).ServeHTTP(w, r)
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request, m match) {
	if m.login == nil && len(m.neighbours) == 0 {
		forward(p.plain, w, r)
		return
	}

	// Reading the credentials replaces the body, and a handler must leave the
	// request that it was given as it is.
	r = r.Clone(r.Context())
	deadline.ForBody(w, r, deadline.Small)
	user, secret, rejected := p.read(r, m)
	switch {
	case rejected != nil && !rejected.by.DryRun:
		reply.Detail(w, rejected.Status, rejected.Detail)
	case rejected != nil || m.login == nil:
		forward(p.plain, w, r)
	default:
		p.serveLogin(w, r, m, user, secret)
	}
}
