// Package httpguard is slowdoor for net/http. [Limit] puts a rate limit on a
// handler. A [Login] puts a guard around a password check: it finds the client's
// address, reads and sets the device cookie, and answers refusals.
//
//	login := httpguard.Login{Guard: guard}
//
//	attempt, ok := login.Begin(w, r, name, password)
//	if !ok {
//		return // answered with 429
//	}
//	defer attempt.Fail()
//	if !passwordMatches(name, password) {
//		http.Error(w, "wrong name or password", http.StatusUnauthorized)
//		return
//	}
//	attempt.Succeed() // sets the device cookie
package httpguard

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/web"
)

// DeviceCookie is the name of the cookie that holds a browser's device tokens.
const DeviceCookie = web.DeviceCookie

// A Login guards the handlers that check passwords or codes.
type Login struct {
	// Guard is required.
	Guard *slowdoor.Guard

	// ClientIP finds the client behind proxies. The default is the TCP peer.
	ClientIP *clientip.Resolver

	// Realm returns the tenant that a request is for. The default is none.
	Realm func(*http.Request) string

	// Page is the address of the login's form, to which slowdoor's own pages lead
	// back. Set it if the form posts to another path than its own.
	Page string

	// MinFailure is the least time that a refusal or a failure takes from Begin
	// on, so that a quick "no such user" does not show. Make it a little more
	// than the slowest check of a password.
	MinFailure time.Duration

	// OnError is told of errors that are not refusals, such as a store's. It is
	// optional: the client has its answer either way.
	OnError func(*http.Request, error)
}

// Begin starts an attempt to log in as user with secret. If it returns false it
// has answered the request, and the secret must not be checked.
func (l Login) Begin(w http.ResponseWriter, r *http.Request, user, secret string) (*Attempt, bool) {
	earliest := time.Now().Add(l.MinFailure)
	login, https := l.describe(r)
	login.User, login.Secret = user, secret
	attempt, err := l.Guard.Begin(r.Context(), login)
	if err != nil {
		if asRefusal(err) == nil && r.Context().Err() == nil {
			l.report(r, err)
		}
		web.PauseUntil(r.Context(), earliest)
		l.refuse(w, r, err)
		return nil, false
	}
	return &Attempt{attempt: attempt, login: l, w: w, r: r, https: https, earliest: earliest}, true
}

// describe returns all of a login that the request tells by itself.
func (l Login) describe(r *http.Request) (login slowdoor.Login, https bool) {
	login, https = web.LoginOf(r, l.ClientIP)
	if l.Realm != nil {
		login.Realm = l.Realm(r)
	}
	return login, https
}

func (l Login) report(r *http.Request, err error) {
	if err != nil && l.OnError != nil {
		l.OnError(r, err)
	}
}

// An Attempt is a [slowdoor.Attempt] tied to its request. The first settlement
// decides the outcome, so it is safe to defer Fail. If the store fails, the result
// is not Settled and [Login.OnError] is told; the same method can be called again.
type Attempt struct {
	attempt *slowdoor.Attempt
	login   Login
	w       http.ResponseWriter
	r       *http.Request
	https   bool

	earliest time.Time   // that a failure may be answered
	decided  atomic.Bool // an outcome has been asked for, so a deferred Fail must not pause
}

// Succeed reports that the secret was right, and sets the device cookie along
// with Cache-Control: no-store. Call it before writing the response.
func (a *Attempt) Succeed() slowdoor.Result { return a.SucceedAs(slowdoor.Identity{}) }

// SucceedAs is Succeed, and also says whose account it is. The device's name defaults to a
// few words from the User-Agent. If the result is Blocked, do not log the client in.
func (a *Attempt) SucceedAs(who slowdoor.Identity) slowdoor.Result {
	who.DeviceName = cmp.Or(who.DeviceName, web.DeviceName(a.r))
	result := a.settle(func(ctx context.Context) (slowdoor.Result, error) { return a.attempt.SucceedAs(ctx, who) })
	web.SetDevice(a.w, a.r, result.Device, a.https)
	return result
}

// Fail counts the attempt as a wrong guess, and waits out [Login.MinFailure].
func (a *Attempt) Fail() slowdoor.Result { return a.fail(a.attempt.Fail) }

// FailUnknownUser is Fail for a name that has no account.
func (a *Attempt) FailUnknownUser() slowdoor.Result { return a.fail(a.attempt.FailUnknownUser) }

// Pending is for a right secret whose second factor is still to come. It counts nothing
// and earns nothing. Call [Login.Trust] once the second factor is right.
func (a *Attempt) Pending() slowdoor.Result { return a.settle(a.attempt.Pending) }

// Cancel counts nothing and earns nothing. It is for when the secret was not checked.
func (a *Attempt) Cancel() slowdoor.Result { return a.settle(a.attempt.Cancel) }

// Inconclusive is for a secret that may have been checked, with no verdict. See
// [slowdoor.Attempt.Inconclusive]. Like Fail, it waits out [Login.MinFailure].
func (a *Attempt) Inconclusive() slowdoor.Result { return a.fail(a.attempt.Inconclusive) }

func (a *Attempt) fail(with func(context.Context) (slowdoor.Result, error)) slowdoor.Result {
	if !a.decided.Load() {
		defer web.PauseUntil(a.r.Context(), a.earliest)
	}
	return a.settle(with)
}

func (a *Attempt) settle(with func(context.Context) (slowdoor.Result, error)) slowdoor.Result {
	a.decided.Store(true)
	result, err := with(a.r.Context())
	a.login.report(a.r, err)
	return result
}
