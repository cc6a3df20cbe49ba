package gate

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/logs"
	"github.com/slowdoor/slowdoor/internal/web"
	"github.com/slowdoor/slowdoor/internal/wording"
)

// A StepUp is what a guard asks of the untrusted clients that have a way through: a
// challenge before the password is checked, and by its own settings a confirmation after.
type StepUp struct {
	Challenger slowdoor.Challenger // nil if there is none
	IsDefault  bool                // the settings have not asked for it
	InWaves    bool                // it is also asked for during a wave, and not only past a spent ceiling
}

// Offer says in a login that its client can step up.
func (s StepUp) Offer(login *slowdoor.Login) {
	login.Challenger, login.ChallengeWaves = s.Challenger, s.InWaves
}

// IsForBrowsers reports whether the login is a form or JSON, as a page would send. Such
// a request does nothing but log in, so withholding its answer keeps the client out.
func (l *Login) IsForBrowsers() bool {
	return l.Fields.BodyKind() == credential.Form || l.Fields.BodyKind() == credential.JSON
}

// A Holder holds an attempt whose secret was right, and mails the account's owner. It
// returns what the waiting client has to keep. That is "" if it has no address for the
// account, and the attempt is then still to be settled. After an error the client
// must not be logged in.
type Holder func(context.Context, HoldRequest) (waiting string, err error)

// A HoldRequest is an attempt that needs confirmation.
type HoldRequest struct {
	Guard    string
	Attempt  *slowdoor.Attempt
	Language *wording.Language

	// Who is what the app has said of this very login. It may be empty.
	Who slowdoor.Identity
	// FromAPI says that the app's own code has chosen Who.Email as the place for this mail.
	FromAPI bool
}

// ErrAmbiguous is a [Holder]'s error for a name that could be any of several accounts'.
var ErrAmbiguous = errors.New("several accounts have names that look like this one")

// A withheld is the error by which a right password's answer is kept from the client.
type withheld struct {
	waiting string
	cause   error // why there is nothing to wait for, if there is not
}

func (*withheld) Error() string { return "the login has to be confirmed" }

// holdIfNeeded returns a *withheld if the app's answer must not reach the client.
func (l *forwardedLogin) holdIfNeeded(answer *Answer, v Verdict) error {
	hasSecondFactor := v == Pending && l.mayBeginSecondFactor()
	if l.StepUp == nil || !v.isRight() || hasSecondFactor || !l.IsForBrowsers() {
		return nil
	}
	var waiting string
	needs, err := l.reserved.NeedsConfirmation(l.ctx)
	if needs {
		waiting, err = l.hold(answer, v)
	}
	if waiting == "" && err == nil {
		return nil
	}
	return &withheld{waiting, err}
}

// hold asks the app whose login it is, so that an account's first one can be confirmed too.
func (l *forwardedLogin) hold(answer *Answer, v Verdict) (waiting string, err error) {
	request := HoldRequest{Guard: l.Guard, Attempt: l.reserved, Language: web.LanguageOf(l.x.Request)}
	// Under another spelling of the route, the session may be the client's own and not the
	// named user's. Its owner must not be the one to confirm the login.
	isProven := v == Success && l.provesUser()
	who, unanswered := l.identify(answer, isProven)
	isBelieved := isProven || l.isNamedBy(who)
	if isBelieved {
		request.Who = who
	}
	waiting, err = l.x.gate.opts.Hold(l.ctx, request)
	if waiting == "" && err == nil && !isBelieved && who.Email != "" {
		return "", ErrAmbiguous // or that spelling would be a way round the confirmation
	}
	if waiting == "" && err == nil && errors.Is(unanswered, errAppInTrouble) && l.Identify.LearnsAddresses() {
		return "", unanswered // and so would an overloaded app
	}
	return waiting, err
}

// answerHold reports whether an error is a *withheld, and if so tells the client what comes next.
func (x *Exchange) answerHold(err error) bool {
	held, ok := errors.AsType[*withheld](err)
	if !ok {
		return false
	}
	r := x.Request
	switch refusal, tooMany := errors.AsType[*slowdoor.RefusedError](held.cause); {
	case held.cause == nil:
		x.keepWaiting(held.waiting)
		x.waitingPage().Answer(x.w, r, http.StatusForbidden)
	case tooMany:
		web.SetRetryAfter(x.w, refusal.RetryAfter)
		page := web.Message(r, "held.title", "held.often").WithWait(r, refusal.RetryAfter)
		page.Form = x.askForm(x.login.claim)
		x.answer(http.StatusTooManyRequests, page)
	case errors.Is(held.cause, ErrAmbiguous):
		x.answer(http.StatusForbidden, web.Message(r, "held.title", "held.ambiguous"))
	default:
		x.answer(http.StatusServiceUnavailable, web.Message(r, "later.title", "held.unsent"))
	}
	return true
}

// isSentToBrowser turns away an attempt that would need confirmation and cannot be held, and
// reports whether it has. A request with Basic or XML-RPC does its work along with the login,
// and then it would be too late. So its password is not even checked.
func (a *attempt) isSentToBrowser() bool {
	if a.StepUp == nil || a.IsForBrowsers() {
		return false
	}
	x := a.x
	needs, err := a.reserved.NeedsConfirmation(a.ctx)
	if !needs && err == nil {
		return false
	}
	a.settle(Neutral)
	logs.Event(x.gate.opts.Log, slog.LevelInfo, slowdoor.Event{Kind: "login_needs_browser", Guard: a.Guard, IP: a.login.IP})
	web.SetRetryAfter(x.w, time.Minute)
	x.answer(http.StatusTooManyRequests, web.Message(x.Request, "held.title", "held.program"))
	return true
}
