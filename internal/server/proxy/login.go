package proxy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/web"
)

// lapseMargin leaves time to settle an attempt before its reservation lapses,
// since a lapse costs an address nothing.
const lapseMargin = 500 * time.Millisecond

var (
	errNoAnswer = errors.New("the app did not answer the login in time")
	errBreached = errors.New("the password is right, but has leaked")
)

// serveLogin forwards a login, and settles it by the app's answer.
func (p *Proxy) serveLogin(w http.ResponseWriter, r *http.Request, c *claim) {
	p.logins.RLock()
	defer p.logins.RUnlock()

	a, err := p.begin(r, c)
	switch {
	case err != nil && c.DryRun:
		forward(p.plain, w, r)
		return
	case err != nil:
		a.refuse(w, r, err)
		return
	}
	defer a.settle(failure)

	// The app's answer settles the attempt, even if the client has left.
	ctx, abort := context.WithCancelCause(a.ctx)
	defer abort(nil)
	defer context.AfterFunc(p.stopping, func() { abort(nil) })()
	followClient := func() { context.AfterFunc(r.Context(), func() { abort(nil) }) }

	var reached atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { reached.Store(true) }})

	timeout := time.AfterFunc(c.guard.LapseAfter()-lapseMargin, func() {
		if reached.Load() && (c.DryRun || !c.Fields.InBody()) {
			// It may be a long upload. It has been counted, so it can go on.
			a.settle(failure)
			followClient()
			return
		}
		abort(errNoAnswer)
	})
	defer timeout.Stop()

	rp := p.plain
	rp.Transport = p.loginTransport
	rp.ModifyResponse = func(resp *http.Response) error {
		p.followSessions(resp)
		err := a.conclude(w, resp)
		timeout.Stop()
		followClient()
		if a.failed {
			web.PauseUntil(ctx, a.earliest)
		}
		return err
	}
	rp.ErrorHandler = func(w http.ResponseWriter, r *http.Request, err error) {
		if errors.Is(err, errBreached) {
			refuseBreached(w, r, "Reset it to log in.")
			return
		}
		if !reached.Load() {
			a.settle(neutral)
		}
		a.settle(failure)
		p.upstreamFailed(w, r, err)
	}
	c.prepare(r.Header)
	forward(rp, w, r.WithContext(ctx))
}

// conclude acts on the app's answer, before the client sees it.
func (a *attempt) conclude(w http.ResponseWriter, resp *http.Response) (err error) {
	var body []byte
	if a.needsBody() {
		if body, err = PeekBody(resp); err != nil {
			return err
		}
	}
	v := a.judge(resp, body)
	a.heard(v)
	if v == success && !a.exact {
		// The app may have taken this spelling for another route, whose answer
		// only looks like a success: a redirect with a fresh session, say.
		a.proxy.warnOfSpelling.Do(func() {
			a.proxy.warn(a.door, "a login succeeded under another spelling of this route, and earned no trust; "+
				"if the app's own page uses that spelling, add it to match")
		})
	}
	if (v == success || v == pending) && a.proxy.refusesPassword(a.ctx, a.password, a.DryRun, "guard", a.Guard, "user", ident.Clip(a.user, maxSessionName), "ip", a.login.IP) {
		a.settle(neutral)
		return errBreached // so the client never gets the session
	}
	a.failed = v == failure
	if v == success && !a.provesUser() {
		v = neutral
	}

	device := a.settle(v)
	if v == success {
		device = cmp.Or(a.completeFirstFactor(device), device)
	}
	if v == success || v == pending {
		a.rememberSession(resp, v)
	}
	if device != "" {
		web.SetDevice(w, device, a.https)
		resp.Header.Del("Cache-Control") // no-store has been set with the cookie
	}
	return nil
}

// prepare changes a login's headers so that the app reads what the proxy read,
// and answers in a way that the tests can read.
func (l *Login) prepare(h http.Header) {
	// A header that Connection names would be removed on the way.
	h.Del("Connection")
	if h.Get("Upgrade") != "" {
		h.Set("Connection", "Upgrade")
	}
	if l.needsBody() {
		h.Del("Accept-Encoding")
	}
	h.Del(web.PassHeader)
	credential.DropCookies(h, l.DropCookies)
}
