package gate

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/slowdoor/slowdoor"
	"github.com/slowdoor/slowdoor/clientip"
	"github.com/slowdoor/slowdoor/internal/credential"
	"github.com/slowdoor/slowdoor/internal/web"
)

// An Exchange is one request on its way to the app, and the answer on its way back.
type Exchange struct {
	// Request is what to send to the app. A login's goes on if the client leaves,
	// since the app's answer has to settle the attempt.
	Request *http.Request
	Client  clientip.Client

	gate  *Gate
	w     http.ResponseWriter
	ask   Asker
	login *forwardedLogin // nil unless the app's answer settles an attempt

	matches matches // the doors at the request's path

	streamsCall bool // the body is a large XML-RPC call, of which only the start has been read

	// Why the request must not reach the app, and why it would not have but for a dry
	// run. A large body can give a reason while it is already being forwarded.
	rejection    atomic.Pointer[credential.Error]
	dryRejection atomic.Pointer[rejection]

	// The headers that the limits have set. They are kept here because passing on
	// a 1xx answer clears the writer's.
	budget [len(web.BudgetHeaders)][]string
}

// An Asker sends the app a request of the gate's own, on behalf of an exchange's client.
type Asker func(x *Exchange, question *http.Request) (*http.Response, error)

// IsLogin reports whether the app's answer will settle an attempt. Such a request
// must reach the app at most once.
func (x *Exchange) IsLogin() bool { return x.login != nil }

// NeedsBody reports whether Finish has to see the start of the answer's body.
func (x *Exchange) NeedsBody() bool { return x.login != nil && x.login.needsBody() }

// RemoveBypasses deletes from the outgoing headers those by which any request
// could reach a login that the gate has not seen.
func (x *Exchange) RemoveBypasses(h http.Header) {
	// Some apps route by these, which would make any path the login.
	delete(h, "X-Original-Url")
	delete(h, "X-Rewrite-Url")
	if x.gate.basicDoor != nil {
		credential.RemoveOtherBasic(h, x.gate.secretHeaders)
	}
	// After an upgrade to another HTTP, logins would pass through a tunnel unseen.
	if to := strings.ToLower(h.Get("Upgrade")); strings.Contains(to, "h2") || strings.Contains(to, "http/") || strings.Contains(to, "tls/") {
		h.Del("Upgrade")
		h.Del("Connection")
	}
}

// Finish acts on the app's answer before the client sees it, and may change its
// headers. After an error the client must not see it: pass the error to Abort.
func (x *Exchange) Finish(answer *Answer) error {
	x.gate.sessions.follow(answer)
	x.adviseOnRejection(answer)
	x.noteLoginPage(answer)
	if x.login != nil {
		if err := x.login.finish(answer); err != nil {
			return err
		}
	}
	x.gate.signCookies(answer.Header)

	// The app's own headers on limits and CORS take the place of the gate's.
	h, ours := x.w.Header(), x.budget[0] != nil && answer.Header[web.LimitHeader] == nil
	for i, name := range web.BudgetHeaders {
		if delete(h, name); ours {
			answer.Header[name] = x.budget[i]
		}
	}
	web.WithdrawCORS(h)
	return nil
}

// ErrStalled is the cause to give Abort if the client has stopped sending its body.
var ErrStalled = errors.New("the client has stopped sending its body")

var (
	errNoAnswer = errors.New("the app did not answer the login in time")
	errBreached = errors.New("the password is right, but has leaked")
)

// Abort answers the client when there is no answer from the app to pass on.
func (x *Exchange) Abort(err error) {
	if x.login != nil {
		x.login.settleUnanswered(x.login.reached.Load())
	}
	_, isBlocked := errors.AsType[*slowdoor.RefusedError](err)
	switch {
	case x.answerRejection():
	case isBlocked:
		web.PauseUntil(x.Request.Context(), x.login.earliest)
		x.refuse(x.login.claim, err)
	case errors.Is(err, errBreached):
		x.answer(http.StatusForbidden, web.Message(x.Request, "leaked.title", "leaked.login"))
	case x.answerHold(err):
	case errors.Is(err, ErrStalled):
		web.WriteDetail(x.w, http.StatusRequestTimeout, "The body stopped arriving.")
	default:
		x.answerAppFailure(x.Request.Context(), err)
	}
}

// answerAppFailure takes the context of the request that the app did not answer.
func (x *Exchange) answerAppFailure(ctx context.Context, err error) {
	if !errors.Is(context.Cause(ctx), context.Canceled) {
		x.gate.opts.Log.Error("upstream_failed", "error", err)
	}
	if errors.Is(context.Cause(ctx), errNoAnswer) {
		x.answer(http.StatusGatewayTimeout, web.Message(x.Request, "later.title", "app.slow"))
		return
	}
	x.answer(http.StatusBadGateway, web.Message(x.Request, "later.title", "app.down"))
}

// answer gives a browser a page with a way back, and any other client its text.
func (x *Exchange) answer(status int, page web.Page) {
	page.WithLinks(x.Request, x.backLink()).Answer(x.w, x.Request, status)
}

// Close ends the exchange. A login that is still unsettled is inconclusive.
func (x *Exchange) Close() {
	if x.login != nil {
		x.login.close()
	}
}
