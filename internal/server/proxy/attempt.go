package proxy

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/httpguard"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/web"
)

// An attempt is a claim that has been put to its guard.
type attempt struct {
	*claim
	proxy    *Proxy
	ctx      context.Context // the request's, but it outlasts the client
	reserved *slowdoor.Attempt
	login    slowdoor.Login
	https    bool
	failed   bool
	earliest time.Time // that a failure may be answered
	session  session   // if the user comes from one
}

// begin asks the guard. After an error, the attempt can only refuse.
func (p *Proxy) begin(r *http.Request, c *claim) (*attempt, error) {
	a := &attempt{claim: c, proxy: p, ctx: context.WithoutCancel(r.Context()), earliest: time.Now().Add(p.cfg.MinFailure)}
	a.login, a.https = web.LoginOf(r, p.cfg.ClientIP)
	a.login.User, a.login.Secret = c.user, c.secret
	var err error
	if c.Fields.User.Kind == credential.Session {
		a.session, err = p.findSession(r.Context(), c.Fields.User.Name, c.user)
		a.login.Realm, a.login.User = a.session.realm, a.session.user
	}
	if err == nil {
		a.reserved, err = c.guard.Begin(r.Context(), a.login)
	}
	if _, refused := errors.AsType[*slowdoor.RefusedError](err); !refused && !errors.Is(err, slowdoor.ErrIncomplete) {
		p.logGuardError(err)
	}
	return a, err
}

func (a *attempt) refuse(w http.ResponseWriter, r *http.Request, err error) {
	web.PauseUntil(r.Context(), a.earliest)
	switch refusal, refused := errors.AsType[*slowdoor.RefusedError](err); {
	case refused && refusal.Challenge != nil && web.IsBrowser(r):
		web.ChallengePage(w, r, refusal, a.proxy.sealLogin(r, a.claim))
	case refused && refusal.Challenge == nil && a.Refusal != nil:
		a.Refusal.write(w, refusal.RetryAfter)
	default:
		httpguard.Error(w, r, err)
	}
}

func (p *Proxy) logGuardError(err error) {
	// The store has logged an outage, once.
	if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, slowdoor.ErrUnavailable) {
		p.cfg.Log.Warn("guard_failed", "error", err)
	}
}

func (p *Proxy) warn(d *door, message string) {
	p.cfg.Log.Warn(string(slowdoor.EventWarning), "route", d.Match[0].String(), "guard", d.Guard, "message", message)
}

// settle reports a verdict to the guard, unless one has been, and returns the
// device token that it has earned.
func (a *attempt) settle(v verdict) (device string) {
	report := a.reserved.Cancel
	switch v {
	case success:
		report = a.reserved.Succeed
	case failure:
		report = a.reserved.Fail
	case neutral, pending:
	}
	result, err := report(a.ctx)
	a.proxy.logGuardError(err)
	return result.Device
}

// heard notes what the app has answered, to notice tests that are wrong.
func (a *attempt) heard(v verdict) {
	if warning := a.doubt(v); warning != "" {
		a.proxy.warn(a.door, warning)
	}
}

// provesUser reports whether a right secret here is sure to be the named user's.
func (a *attempt) provesUser() bool {
	return a.exact && (a.Fields.User.Kind != credential.Session || a.session.proven)
}
