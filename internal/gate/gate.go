// Package gate stands between one site's clients and its app. It applies the
// site's limits, finds the logins among its requests, asks their guards, and
// settles each attempt by the app's answer.
//
// It has no listener and forwards nothing. Whoever does calls [Gate.Begin], sends
// the request to the app, and then calls [Exchange.Finish] or [Exchange.Abort].
package gate

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/keyring"
	"github.com/slowdoor/slowdoor/internal/share"
	"github.com/slowdoor/slowdoor/internal/web"
)

// DefaultGuard is the guard that always exists, and is meant where none is named.
const DefaultGuard = "login"

// Settings describe one site's app.
type Settings struct {
	Name string // empty for the site at the top level of the settings
	Path string // under which the site is on its host, such as "/git"; routes are relative to it

	Logins      []Login
	Closed      []Closed
	SignCookies []string // patterns for the app's cookies that clients must not alter
	Limits      []Limit
	Breach      Breach
	ForwardAuth ForwardAuth
	CORSOrigins web.CORSOrigins
	Pages       web.Site
	MailsLinks  bool          // a refused user can ask for an unlock link
	MinFailure  time.Duration // the least time that a failed or refused login takes
	DryRun      bool          // the whole site's

	// Webmail is set if the app checks its passwords with a Dovecot that asks slowdoor too.
	Webmail *Webmail
}

// Options are the running parts that a site's settings refer to.
type Options struct {
	Guards   map[string]*slowdoor.Guard
	Limiters map[string]*slowdoor.Limiter
	// ClientIP finds the client of a request, and ForwardAuthIP the client that a
	// front proxy is asking about.
	ClientIP, ForwardAuthIP *clientip.Resolver

	Store   *slowdoor.Store
	Secrets []string
	Scope   string // keeps this site's sessions and signed values apart from other sites'
	MaxKeys int    // the most sessions to remember
	Log     *slog.Logger
	Work    *Work

	WebmailLogins *WebmailLogins // needed if the site is a webmail
	SendLink      LinkSender     // needed if the site mails links
	Hold          Holder         // needed if a guard confirms logins
}

// A Gate is a site at work. It never changes: a reload makes a new one, on the
// same guards, limiters and [Work].
type Gate struct {
	site Settings
	opts Options

	doors         []*door  // one for each login
	basicDoor     *door    // one that reads Basic, if any does; an enforced one if possible
	secretHeaders []string // those that the logins read
	limits        []runningLimit
	advice        advice
	sessions      *sessions
	verified      recent
	identified    recent
	pageKeys      *keyring.Ring // for what the pages and the challenge's cookie carry, and for signed cookies
}

// New returns the gate for settings that package config has accepted.
func New(site Settings, opts Options) *Gate {
	g := &Gate{site: site, opts: opts, sessions: newSessions(site.Logins, opts), pageKeys: keyring.New(opts.Secrets, "proxy."+opts.Scope)}
	g.advice.given = map[string]bool{}
	for _, login := range site.Logins {
		d := &door{Login: login, guard: opts.Guards[login.Guard]}
		g.doors, g.secretHeaders = append(g.doors, d), append(g.secretHeaders, login.Fields.Headers()...)
		if login.Fields.Uses(credential.Basic) && (g.basicDoor == nil || g.basicDoor.DryRun) {
			g.basicDoor = d
		}
	}
	for _, limit := range site.Limits {
		g.limits = append(g.limits, runningLimit{limit, opts.Limiters[limit.Config.Name]})
	}
	return g
}

// ownPaths are the gate's, and not the app's.
var ownPaths = map[string]func(*Exchange){UnlockPath: (*Exchange).serveUnlock, ConfirmPath: (*Exchange).serveConfirm}

// Begin decides whether a request may go to the app. If not, it answers the
// client and returns nil. Otherwise the caller must close the exchange.
func (g *Gate) Begin(w http.ResponseWriter, r *http.Request, ask Asker) *Exchange {
	web.SetBodyTimeout(w, r, web.StallTimeout)
	r = g.site.Pages.Attach(r)
	if r.URL.Opaque != "" || r.Method == http.MethodConnect {
		web.WriteDetail(w, http.StatusBadRequest, "The request must be for a path.")
		return nil
	}
	g.site.CORSOrigins.Allow(w, r) // until the app answers

	// Reading a request costs what its client likes, so clients take turns at it.
	share.TakeTurn(r.Context())
	defer share.EndTurn(r.Context())

	x := &Exchange{Client: g.opts.ClientIP.Resolve(r), gate: g, w: w, ask: ask}
	path := g.readPath(r.URL)
	if r = g.enter(w, r); r == nil {
		return nil
	}
	if x.Request = g.applyLimits(w, r, path, x.Client.IP); x.Request == nil {
		return nil
	}
	for i, name := range web.BudgetHeaders {
		x.budget[i] = w.Header()[name]
	}

	if serve := ownPaths[r.URL.Path]; serve != nil {
		share.EndTurn(r.Context())
		serve(x)
		return nil
	}
	share.TakeTurn(r.Context()) // again, if a limit has ended it
	if x.showKeptChallenge() {
		return nil
	}
	x.checkSignedCookies()
	if !x.checkAuthorization() {
		return nil
	}
	if m := g.match(r, path.inSite); (!m.isEmpty() || g.site.DryRun) && !x.checkLogins(m) {
		return nil
	}
	return x
}

// checkLogins reads the credentials of a request whose path has logins, and puts
// them to their guards. It reports whether the request goes on.
func (x *Exchange) checkLogins(m matches) bool {
	// Reading the credentials replaces the body, and a handler must leave the
	// request that it was given as it is.
	x.Request = x.Request.Clone(x.Request.Context())
	web.SetBodyTimeout(x.w, x.Request, web.SmallBodyTimeout)
	request := credential.NewRequest(x.Request)
	x.matches = m
	if m.takesForm() && !x.restoreLogin(request) {
		web.Message(x.Request, "expired.title", "expired.text").WithLinks(x.Request, x.backLink()).Write(x.w, x.Request, http.StatusBadRequest)
		return false
	}
	if !x.passesClosed(request, m.closed) {
		return false
	}

	inHeaders, inFields := x.readLogins(request, m)
	x.watchCall(request, m)
	if x.gate.site.DryRun && inFields == nil && m.newPassword == nil && x.dryRejection.Load() == nil {
		x.adviseOnUnguardedSecret(request)
	}
	share.EndTurn(x.Request.Context()) // what follows waits for the store and the app
	switch {
	case x.answerRejection():
		return false
	case m.newPassword != nil && x.refusesNewPassword(request, m.newPassword):
		x.answer(http.StatusForbidden, web.Message(x.Request, "leaked.title", "leaked.new"))
		return false
	case inHeaders == nil && inFields == nil:
		return true
	}

	x.gate.opts.Work.logins.RLock()
	defer func() {
		if x.login == nil {
			x.gate.opts.Work.logins.RUnlock() // otherwise Close does
		}
	}()
	return x.beginLogins(inHeaders, inFields)
}

// beginLogins takes a login in the headers, one in the fields, or both. The app's
// one answer can settle only one of them, which is the fields' if there are any.
func (x *Exchange) beginLogins(inHeaders, inFields *claim) bool {
	var unsettled *attempt
	if inHeaders != nil {
		var goesOn bool
		if unsettled, goesOn = x.askGuard(inHeaders); unsettled != nil && inHeaders.Verify != nil {
			unsettled, goesOn = x.verify(unsettled)
		}
		if !goesOn {
			return false
		}
	}
	if inFields != nil {
		if unsettled != nil {
			unsettled.settle(Inconclusive)
		}
		var goesOn bool
		if unsettled, goesOn = x.askGuard(inFields); !goesOn {
			return false
		}
	}
	if unsettled != nil {
		x.awaitAnswer(unsettled)
	}
	return true
}

// Work is what the gates of one process have under way, whichever reload made them.
type Work struct {
	stopping context.Context
	stop     context.CancelFunc
	logins   sync.RWMutex // each login in flight holds it for reading
	lookups  atomic.Int64 // of leaked passwords, in the background
}

// NewWork returns one with nothing under way.
func NewWork() *Work {
	w := &Work{}
	w.stopping, w.stop = context.WithCancel(context.Background())
	return w
}

// Stop gives up on the logins that the app has not answered, and returns when
// they have been settled.
func (w *Work) Stop() {
	w.stop()
	w.logins.Lock()
	defer w.logins.Unlock()
}
