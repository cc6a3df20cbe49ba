// Package httpguard is slowdoor for net/http. [Limit] puts a rate limit on a
// handler. A [Login] puts a guard around a password check: it finds the client's
// address, carries the device token in a cookie or a header, and answers refusals.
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
//	attempt.Succeed() // gives the client its device token
//
// A set-up that looks wrong, such as a proxy that nobody has configured, is logged as a
// warning through log/slog.
package httpguard

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/web"
)

// A Login guards the handlers that check passwords or codes.
type Login struct {
	// Guard is required.
	Guard *slowdoor.Guard

	// ClientIP finds the client behind proxies. The default is the TCP peer.
	ClientIP *clientip.Resolver

	// Realm returns the tenant that a request is for. The default is none. Return the tenant's
	// own spelling, since trust belongs to that. [Login.In] sets a realm for one call.
	Realm func(*http.Request) string

	// Account looks up whose name a client has given, and returns the zero Identity if it
	// is nobody's. Events then have the account's e-mail address, and its names share their
	// trust, as with [Attempt.SucceedAs]. Begin calls it only for an attempt that has been
	// admitted, and answers 503 after an error. It is optional.
	Account func(r *http.Request, realm, user string) (slowdoor.Identity, error)

	// Refuse answers in place of slowdoor's own pages and JSON, when Begin or Basic turns a
	// login away. Retry-After and Cache-Control are set already. It is optional.
	Refuse func(http.ResponseWriter, *http.Request, Refusal)

	// DeviceForScripts lets a browser's scripts use [DeviceHeader], for a page that cannot have
	// the cookie, such as one on another site. Any script in that page can then steal the token.
	DeviceForScripts bool

	// Page is the address of the login's form, to which slowdoor's own pages lead
	// back. Set it if the form posts to another path than its own.
	Page string

	// MinFailure is the least time that a refusal or a failure takes from Begin
	// on, so that a quick "no such user" does not show. Make it a little more
	// than the slowest check of a password.
	MinFailure time.Duration

	// OnError is told of errors that are not refusals, such as a store's. The client
	// has its answer either way. The default logs a warning, at most once a minute.
	OnError func(*http.Request, error)
}

// Begin starts an attempt to log in as user with secret. If it returns false it
// has answered the request, and the secret must not be checked.
func (l Login) Begin(w http.ResponseWriter, r *http.Request, user, secret string) (*Attempt, bool) {
	earliest := time.Now().Add(l.MinFailure)
	login, device := l.describe(r, user)
	login.Secret = secret
	a := &Attempt{login: l, w: w, r: r, device: device, earliest: earliest}
	if err := a.begin(&login); err != nil {
		a.refuse(err)
		return nil, false
	}
	return a, true
}

// describe returns all of a user's login that the request tells by itself.
func (l Login) describe(r *http.Request, user string) (login slowdoor.Login, device carrier) {
	login, device.https = web.LoginOf(r, l.ClientIP)
	if login.User = user; l.Realm != nil {
		login.Realm = l.Realm(r)
	}
	if device.inHeader = l.usesHeader(r); device.inHeader {
		login.Device = deviceInHeader(r)
	}
	return login, device
}

func (l Login) report(r *http.Request, err error) {
	switch {
	case err == nil:
	case l.OnError != nil:
		l.OnError(r, err)
	default:
		unreportedError.warn(r, err.Error()+" (set httpguard.Login.OnError to see every such error)")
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
	device  carrier
	account slowdoor.Identity // what Login.Account has found

	earliest time.Time   // that a failure may be answered
	decided  atomic.Bool // an outcome has been asked for, so a deferred Fail must not pause
}

// begin reserves the attempt's place, and then looks its account up. In that order a refusal
// costs the app no look-up, and takes the same time for real and invented names.
func (a *Attempt) begin(login *slowdoor.Login) (err error) {
	if a.attempt, err = a.login.Guard.Begin(a.r.Context(), *login); err != nil {
		return err
	}
	if a.account, err = a.login.lookUp(a.r, login); err != nil {
		a.Cancel()
		return err
	}
	a.attempt.SetEmail(a.account.Email)
	return nil
}

// refuse answers for an attempt that cannot go on.
func (a *Attempt) refuse(err error) {
	isFault := newRefusal(err).Status != http.StatusTooManyRequests
	if isFault && a.r.Context().Err() == nil {
		a.login.report(a.r, err)
	}
	web.PauseUntil(a.r.Context(), a.earliest)
	a.login.refuse(a.w, a.r, err)
}

// Succeed reports that the secret was right, and gives the client its device token along
// with Cache-Control: no-store. Call it before writing the response. With [Login.Account]
// set, the result can be Blocked, as that of SucceedAs can.
func (a *Attempt) Succeed() slowdoor.Result { return a.SucceedAs(slowdoor.Identity{}) }

// SucceedAs is Succeed, and also says whose account it is. The device's name defaults to a
// few words from the User-Agent. If the result is Blocked, do not log the client in.
func (a *Attempt) SucceedAs(who slowdoor.Identity) slowdoor.Result {
	result := a.succeed(who)
	a.device.give(a.w, a.r, result.Device)
	return result
}

func (a *Attempt) succeed(who slowdoor.Identity) slowdoor.Result {
	who = complete(who, a.account, a.r)
	return a.settle(func(ctx context.Context) (slowdoor.Result, error) { return a.attempt.SucceedAs(ctx, who) })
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
