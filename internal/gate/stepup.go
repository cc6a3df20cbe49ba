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
type Holder func(ctx context.Context, guard string, attempt *slowdoor.Attempt, say *wording.Language) (waiting string, err error)

// ErrAmbiguous is a [Holder]'s error for a name that could be any of several accounts'.
var ErrAmbiguous = errors.New("several accounts have names that look like this one")

// A withheld is the error by which a right password's answer is kept from the client.
type withheld struct {
	waiting string
	cause   error // why there is nothing to wait for, if there is not
}

func (*withheld) Error() string { return "the login has to be confirmed" }

// holdIfNeeded returns a *withheld if the app's answer must not reach the client.
func (l *forwardedLogin) holdIfNeeded(v Verdict) error {
	hasSecondFactor := v == Pending && l.mayBeginSecondFactor()
	if l.StepUp == nil || !v.isRight() || hasSecondFactor || !l.IsForBrowsers() {
		return nil
	}
	var waiting string
	needs, err := l.reserved.NeedsConfirmation(l.ctx)
	if needs {
		waiting, err = l.x.gate.opts.Hold(l.ctx, l.Guard, l.reserved, web.LanguageOf(l.x.Request))
	}
	if waiting == "" && err == nil {
		return nil
	}
	return &withheld{waiting, err}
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
