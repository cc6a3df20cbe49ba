package gate

import (
	"cmp"
	"context"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/ident"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/web"
)

// lapseMargin leaves time to settle an attempt before its reservation lapses,
// since a lapse costs an address nothing.
const lapseMargin = 500 * time.Millisecond

// An attempt is a claim that has been put to its guard.
type attempt struct {
	*claim
	x        *Exchange
	ctx      context.Context // the request's, but it outlasts the client
	login    slowdoor.Login
	session  session // if the user comes from one
	reserved *slowdoor.Attempt
	earliest time.Time // that a failure may be answered

	amongOtherNames bool // its session has had a login under another name too
}

// askGuard reserves a place for a claim. Without a place it returns nil, and has
// answered the client, unless the request goes on because the door is in a dry run.
func (x *Exchange) askGuard(c *claim) (_ *attempt, goesOn bool) {
	ctx, g := x.Request.Context(), x.gate
	a := &attempt{claim: c, x: x, ctx: context.WithoutCancel(ctx), earliest: time.Now().Add(g.site.MinFailure)}
	a.login = web.LoginFrom(x.Request, x.Client)
	a.login.Site, a.login.User, a.login.Secret, a.login.MaxWait = g.site.Name, c.user, c.secret, c.MaxWait

	// With a pattern for names, the operator has said which the app can have.
	a.login.OddName = c.NamePattern == nil && c.Fields.NamesUser() && !c.Names.Exact && ident.IsOdd(c.user)

	var err error
	if c.Fields.User.Kind == credential.Session {
		a.session, err = g.sessions.choose(x.Request, c.Fields.User.Name)
		a.login.Realm, a.login.User = a.session.realm, a.session.user
		// Like an odd name, a session that does not prove its user could be anyone's.
		a.login.OddName = a.session.isKnown() && !a.session.proven
	}
	if c.StepUp != nil {
		c.StepUp.Offer(&a.login)
		a.login.Device = cmp.Or(x.claimHeld(ctx, c.guard, "").device, a.login.Device)
	}
	if err == nil {
		a.reserved, err = c.guard.Begin(ctx, a.login)
	}
	if err == nil && a.isSentToBrowser() {
		return nil, false
	} else if err == nil {
		return a, true
	}
	logs.GuardError(g.opts.Log, err)
	if !c.DryRun {
		web.PauseUntil(ctx, a.earliest)
		x.refuse(c, err)
	}
	return nil, c.DryRun
}

// succeed reports a success that proves the user.
func (a *attempt) succeed(who slowdoor.Identity) slowdoor.Result {
	result, err := a.reserved.SucceedAs(a.ctx, who)
	logs.GuardError(a.x.gate.opts.Log, err)
	return result
}

// blocked returns the refusal for a success whose account is blocked under another name.
func blocked(result slowdoor.Result) error {
	return &slowdoor.RefusedError{Reason: slowdoor.ReasonBlocked, RetryAfter: result.RetryAfter}
}

// settle reports a verdict that earns nothing to the guard, unless one has been reported.
func (a *attempt) settle(v Verdict) {
	report := a.reserved.Cancel
	switch v {
	case Failure:
		report = a.reserved.Fail
	case Inconclusive:
		report = a.reserved.Inconclusive
	case Pending:
		// Elsewhere the test may hold for another reason than the named user's password,
		// and a guesser could have failures taken for typos. The same goes for a prompt
		// that may be for the code of the session's other user.
		if a.exact && a.mayBeginSecondFactor() && !a.amongOtherNames {
			report = a.reserved.Pending
		}
	case Neutral, Success:
	}
	_, err := report(a.ctx)
	logs.GuardError(a.x.gate.opts.Log, err)
}

// settleUnanswered settles an attempt that got no answer. If the app was reached,
// it may have checked the secret.
func (a *attempt) settleUnanswered(reached bool) {
	if reached {
		a.settle(Inconclusive)
	} else {
		a.settle(Neutral)
	}
}

// notingConnection returns a context for a request that sets reached once it has a connection.
func notingConnection(ctx context.Context, reached *atomic.Bool) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { reached.Store(true) }})
}

// provesUser reports whether a right secret here is sure to be the named user's.
func (a *attempt) provesUser() bool {
	return a.exact && (a.Fields.User.Kind != credential.Session || a.session.proven)
}

// A forwardedLogin is an attempt whose request is with the app.
type forwardedLogin struct {
	*attempt
	client    context.Context // ends when the client leaves
	cancel    context.CancelCauseFunc
	deadline  time.Time // at which timeout runs
	timeout   *time.Timer
	reached   atomic.Bool
	announced atomic.Uint64 // the id of its announcement to Dovecot's endpoint, if it has one

	stopWatching func() bool // for the server's end
}

// awaitAnswer prepares the request for an attempt that the app's answer will settle.
func (x *Exchange) awaitAnswer(a *attempt) {
	l := &forwardedLogin{attempt: a, client: x.Request.Context()}
	ctx, cancel := context.WithCancelCause(l.announcingToDovecot(notingConnection(a.ctx, &l.reached)))
	l.cancel = cancel
	l.stopWatching = context.AfterFunc(x.gate.opts.Work.stopping, func() { l.cancel(nil) })
	l.deadline = time.Now().Add(a.guard.LapseAfter() - lapseMargin)
	l.timeout = time.AfterFunc(time.Until(l.deadline), l.timeOut)

	a.prepare(x.Request.Header)
	if a.mayBeginSecondFactor() {
		a.noteNameInRequest(x.Request.Header)
	}
	x.Request, x.login = x.Request.WithContext(ctx), l
}

// timeOut runs if the app has not answered by the time the reservation would lapse.
func (l *forwardedLogin) timeOut() {
	if !l.reached.Load() || !l.DryRun && l.Fields.InBody() && !l.x.streamsCall {
		l.cancel(errNoAnswer)
		return
	}
	// It may be a long upload. Once it has been counted, it can go on.
	l.settle(Inconclusive)
	l.endWithClient()
}

// endWithClient makes a settled login an ordinary request, which ends if its client leaves.
func (l *forwardedLogin) endWithClient() {
	context.AfterFunc(l.client, func() { l.cancel(nil) })
}

// finish settles the attempt by the app's answer, and holds a failure back until
// it has taken as long as any other.
func (l *forwardedLogin) finish(answer *Answer) error {
	answer.attempt, answer.SitePath = l.attempt, l.x.gate.site.Path
	if l.mayBeginSecondFactor() {
		l.noteName(answer.cookies(l.Session))
	}
	l.withdrawFromDovecot()
	verdict := l.Judge(answer)
	err := l.conclude(answer, verdict)
	l.timeout.Stop()
	l.endWithClient()
	if verdict == Failure || verdict == Inconclusive {
		web.PauseUntil(l.x.Request.Context(), l.earliest)
	}
	return err
}

// conclude reports a verdict to the guard, and hands out what a right secret has earned.
func (l *forwardedLogin) conclude(answer *Answer, verdict Verdict) error {
	x := l.x
	if l.Verify == nil { // otherwise the answer to that has been noted
		l.noteVerdict(x.gate.opts.Log, verdict, l.exact)
	}

	if verdict.isRight() && x.gate.refusesPassword(l.ctx, l.password, l.DryRun, "guard", l.Guard, "user", ident.ClipName(l.user), "ip", l.login.IP) {
		l.settle(Neutral)
		return errBreached // so that the client never gets the session
	}
	if err := l.holdIfNeeded(answer, verdict); err != nil {
		l.settle(Neutral)
		return err // as above
	}
	if verdict == Success && l.provesUser() {
		return l.letIn(answer)
	}
	if l.settle(verdict); verdict == Pending {
		l.rememberSession(answer, verdict)
	}
	return nil
}

// letIn follows a success that proves the user. It learns whose account that is, and
// returns a *[slowdoor.RefusedError] if that turns out to be blocked.
func (l *forwardedLogin) letIn(answer *Answer) error {
	x := l.x
	who, _ := l.identify(answer, true) // without an answer it is a plain success
	who.DeviceName = web.DeviceName(x.Request)

	result := l.succeed(who)
	if !result.Blocked {
		result = l.trustFirstFactor(who, result)
	}
	if result.Blocked {
		return blocked(result)
	}
	l.rememberSession(answer, Success)
	if result.Device != "" {
		web.SetDevice(x.w, x.Request, result.Device, x.Client.HTTPS)
		answer.Header.Del("Cache-Control") // no-store has been set with the cookie
	}
	return nil
}

func (l *forwardedLogin) close() {
	defer l.x.gate.opts.Work.logins.RUnlock()
	l.timeout.Stop()
	l.stopWatching()
	l.cancel(nil)
	l.withdrawFromDovecot()
	l.settle(Inconclusive)
}
